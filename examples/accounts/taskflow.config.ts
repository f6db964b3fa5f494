import { defineConfig } from "taskflow-ts";

export default defineConfig({
  pools: { files_api: { slots: 2, description: "Requests to the file service" } },
});
