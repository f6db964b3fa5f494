import { defineConfig } from "taskflow-ts";

export default defineConfig({
  include: ["dbt/**", "!dbt/target/**", "!dbt/logs/**"],
  pools: { dbt: { slots: 4 } },
});
