import { defineConfig } from "taskflow-ts";

export default defineConfig({
  pools: { shop: { slots: 2, description: "The shop's API takes two requests at a time" } },
  smtp: { from: "pipelines@example.com" },
});
