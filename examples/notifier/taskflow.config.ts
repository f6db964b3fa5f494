import { defineConfig } from "taskflow-ts";

export default defineConfig({});
