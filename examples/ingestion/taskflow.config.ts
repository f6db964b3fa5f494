import { defineConfig } from "taskflow-ts";

export default defineConfig({
  pools: {
    api: { slots: 2, description: "Extracts from services" },
    database: { slots: 4, description: "Extracts from databases" },
  },
});
