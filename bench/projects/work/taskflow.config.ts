import { defineConfig } from "taskflow-ts";

export default defineConfig({ parallelism: 100, pools: { default: { slots: 100 }, shared: { slots: 1000 } } });
