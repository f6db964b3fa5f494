import { defineConfig } from "taskflow-ts";
import { compressedFiles } from "./compressed-files.js";

export default defineConfig({
  xcomBackend: compressedFiles(process.env.XCOM_FOLDER ?? ".taskflow/xcom"),
});
