import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The content security policy admits no data: URL.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    // Libraries mark modules "use client" for server rendering, which a bundle for the browser may drop.
    rolldownOptions: { onLog: (level, log, handler) => log.code !== "MODULE_LEVEL_DIRECTIVE" && handler(level, log) },
  },
});
