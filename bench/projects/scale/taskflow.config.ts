import { defineConfig } from "taskflow-ts";

export default defineConfig({ pools: { waits: { slots: 5000 } } });
