import { describe, expect, it } from "vitest";
import { connectionSecrets, redactUrl, variableSecrets } from "./secret-rules.js";

describe("secret rules", () => {
  it.each([
    ["postgres://etl:p%40ss@db:5432/sales?sslmode=require", "postgres://etl:***@db:5432/sales?sslmode=require", "p@ss"],
    ["https://tok3n@api.example.com/v1", "https://***@api.example.com/v1", "tok3n"],
    ["https://api.example.com/?region=eu&key=k+1", "https://api.example.com/?region=eu&key=***", "k 1"],
    ["https://api.example.com/?Authorization=Bearer%20abc", "https://api.example.com/?Authorization=***", "abc"],
    [
      "https://example.com/services/T1/abcDEF0123456789xyz",
      "https://example.com/services/T1/***",
      "abcDEF0123456789xyz",
    ],
    ["https://example.com/services/T1/B1/short", "https://example.com/services/T1/B1/***", "short"],
  ])("hides the secret of %s", (url, shown, secret) => {
    expect(redactUrl(url)).toBe(shown);
    expect(connectionSecrets(url)).toContain(secret);
  });

  it("finds a Variable's secrets by its key and its fields", () => {
    const secrets = (key: string, text: string) => variableSecrets(key, { text, json: false });
    expect(secrets("my_key", "plain")).toEqual([]);
    expect(secrets("API_KEY", "abc")).toEqual(["abc"]);
    expect(secrets("db", '{"user": "etl", "auth": [{"password": "abc"}]}')).toEqual(["abc"]);
    expect(secrets("limits", '{"max_tokens": 4096}')).toEqual([]);
  });
});
