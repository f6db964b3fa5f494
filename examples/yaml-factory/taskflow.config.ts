import { defineConfig } from "taskflow-ts";

export default defineConfig({
  buildEnv: ["STAGE"],
  newDags: process.env.STAGE === "prod" ? "active" : "paused",
});
