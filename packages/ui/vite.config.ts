import { defineConfig } from "vite";

export default defineConfig({
  // The server adds a <base>, so that the app works under any path prefix.
  base: "./",
  build: {
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    // The package ships these libraries bundled, so it ships their licences too.
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
});
