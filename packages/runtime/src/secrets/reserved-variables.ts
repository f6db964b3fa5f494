/** Keys that no Variable can have. A worker reads them through `Host.getVariable`, to learn these from the store. */

/** Gives the text of the key that encrypts secret params. */
export const PARAMS_KEY = "\0params key";

/** Gives every secret of the store, as a JSON array. */
export const KNOWN_SECRETS = "\0known secrets";
