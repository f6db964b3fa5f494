import { defineConfig } from "taskflow-ts";

export default defineConfig({
  pools: {
    disk: { slots: 4, description: "Tasks that read whole files" },
    training_pool: { slots: 2, description: "Queries for training data" },
  },
});
