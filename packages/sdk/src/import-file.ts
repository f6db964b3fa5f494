/** `import()` for the files that `loadCompiled` loads. The build keeps this module out of them. */
export const importFile = (url: string): Promise<unknown> => import(url);
