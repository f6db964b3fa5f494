import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { checkConnection } from "./connection.js";
import { connectionSecrets, redactUrl, showConnection, variableSecrets } from "./secret-rules.js";

describe("secret rules", () => {
  it.each([
    ["user: etl\n  password: 'FAKE1 x'\ntoken: required", ["FAKE1 x"]],
    ["[default]\naws_secret_access_key = FAKE1x\nregion = eu", ["FAKE1x"]],
    ["Authorization: Bearer FAKE1x", ["FAKE1x"]],
    ["token_url: https://a.test/v2\nsecretName: tls-v2\ntoken_ttl: 15m\nwebhook_url: FAKE1x", ["FAKE1x"]],
    ["Secretary: O'Brien\nTokenization: BPE2\n--token-file /etc/t1", []],
    ["password: ${DB_PASSWORD}\ntoken: {{ token }}\nsecrets: {}\npwd: ''\npass: # none", []],
    ["--user etl --password FAKE1x --no-password -v", ["FAKE1x"]],
    ['{"auth": "Bearer FAKE1xFAKE1xFAKE1x"}', ["FAKE1xFAKE1xFAKE1x"]],
  ])("finds the secret in the settings %j", (text, secrets) => {
    expect(variableSecrets("settings", { text, json: false })).toEqual(secrets);
  });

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

  it.each([
    ["postgres://etl:FAKE1@db:5432/sales?sslmode=require", "postgres://etl:***@db:5432/sales?sslmode=require"],
    ["postgres://db/x?user=me@corp&pw=FAKE1", "postgres://db/x?user=me@corp&pw=***"],
    ["postgres://db/x?options=-c%20password%3DFAKE1", "postgres://db/x?options=***"],
    ["postgres://db/x?sslmode=require;password=FAKE1", "postgres://db/x?sslmode=***"],
    ["redis://FAKE1@cache:6379/0", "redis://***@cache:6379/0"],
    ["redis://:FAKE1@cache", "redis://:***@cache"],
    ["https://FAKE1:x-oauth-basic@example.com", "https://***:***@example.com"],
    ["https://example.com/hooks/catch/12/FAKE1/", "https://example.com/hooks/***/12/***/"],
    ["https://example.com/v1?FAKE1", "https://example.com/v1?***"],
    ["https://example.com/?X-Custom=FAKE1", "https://example.com/?X-Custom=***"],
    ["wss://example.com/v3/FAKE1#FAKE1", "wss://example.com/v3/***#***"],
    ["sqlserver://db;database=x;user=sa;password=FAKE1", "sqlserver://db;***"],
    ["sqlserver://db;password=FAKE1;a=b@c/d", "sqlserver://db;***"],
    ["hive://db/x;password=FAKE1", "hive://db/***"],
    ["wasb://acct?connection_string=AccountName%3Da%3BAccountKey%3DFAKE1", "wasb://acct?connection_string=***"],
    ["gcp://?__extra__=%7B%22a%22%3A%7B%22private_key%22%3A%22FAKE1%22%7D%7D", "gcp://?__extra__=***"],
    ["aws://?proxy=http%3A%2F%2Fu%3AFAKE1%40p&region_name=eu-west-1", "aws://?proxy=***&region_name=eu-west-1"],
    ["smtp://a%40b.com:FAKE1@mail:587?from=a@b.com", "smtp://a%40b.com:***@mail:587?from=a@b.com"],
  ])("shows only the harmless parts of %s", (url, shown) => {
    checkConnection("c", url);
    expect(showConnection(url)).toBe(shown);
    expect(connectionSecrets(url)).toContain("FAKE1");
  });

  it.each(["sqlite:data/a b.db", "sqlite::memory:", "sqlite:///home/a@b/x.db?mode=ro", "postgres://etl@db/x"])(
    "hides nothing of %s",
    (url) => {
      checkConnection("c", url);
      expect([showConnection(url), connectionSecrets(url)]).toEqual([url, []]);
    },
  );

  it("shows no piece of a password that was not escaped", () => {
    const unit = fc.constantFrom("Q", "9", ...Array.from("@/?#:=&;\\ %."));
    const property = fc.property(fc.constantFrom("postgres", "https", "redis"), fc.string({ unit }), (scheme, text) => {
      expect(showConnection(`${scheme}://etl:${text}@db/x`)).not.toMatch(/[Q9]/);
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });

  it.each([
    "postgres://etl:p@ss/word@db/x",
    "postgres://etl:12?a=b@db",
    "https://u:p@a.b/c@host",
    "https://u:1\\x@host",
  ])("refuses to store %s", (url) => expect(() => checkConnection("c", url)).toThrow("%2F"));

  it("leaves a request's own data in its URL, and ordinary words in other text", () => {
    const url = "https://example.com/users/a@b.com/orders?page=2&team=sales";
    expect(redactUrl(url)).toBe(url);
    expect(connectionSecrets("https://example.com/orders?team=sales")).toEqual(["team=sales"]);
  });

  it.each([
    ["api_tokens", '{"github":"FAKE1"}'],
    ["proxies", '{"https":"http:\\/\\/u:FAKE1@p:3128"}'],
    ["db_url", "postgres://etl:FAKE1@db/x"],
    ["dsn", "host=db password=FAKE1 user=etl"],
    ["ora", "jdbc:oracle:thin:scott/FAKE1@db:1521/x"],
    ["go", "etl:FAKE1@tcp(db:3306)/x"],
    ["odbc", "Server=db;PWD={FAKE1};"],
    ["alerts", "https://example.com/services/T1/B1/FAKE1"],
  ])("finds the secret of the Variable %s", (key, text) => {
    expect(variableSecrets(key, { text, json: false })).toContain("FAKE1");
  });

  it.each(["12/FAKE1", "1?FAKE1", "1#FAKE1", "p@FA/KE1", "p/FA@KE1"])("finds the unescaped password %s", (password) => {
    const url = `postgres://etl:${password}@db/x`;
    expect(variableSecrets("db_url", { text: `at ${url}`, json: false })).toContain(password);
    expect(connectionSecrets(url)).toContain(password);
  });

  it("finds a Variable's secrets by its key and its fields", () => {
    const secrets = (key: string, text: string) => variableSecrets(key, { text, json: false });
    expect(secrets("my_key", "plain")).toEqual([]);
    const pem = (label: string) => `-----BEGIN ${label}-----\nFAKE1FAKE1\nFAKE2FAKE2\n-----END ${label}-----\n`;
    expect(secrets("sftp", pem("OPENSSH PRIVATE KEY"))).toEqual(["FAKE1FAKE1\nFAKE2FAKE2"]);
    expect(secrets("ca", pem("CERTIFICATE"))).toEqual([]);
    expect(secrets("API_KEY", "abc")).toEqual(["abc"]);
    expect(secrets("db", '{"user": "etl", "auth": [{"password": "abc"}]}')).toEqual(["abc"]);
    expect(secrets("limits", '{"max_tokens": 4096}')).toEqual([]);
  });
});
