import { describe, expect, it } from "vitest";
import { checkConnection, parseConnection } from "./connection.js";
import { showConnection } from "./secret-rules.js";

describe("parseConnection", () => {
  it("decodes a URL's parts", () => {
    expect(parseConnection("db", "postgres://etl:p%40s%:s@[::1]:5433/sales%20eu?sslmode=require")).toMatchObject({
      type: "postgres",
      login: "etl",
      password: "p@s%:s",
      host: "::1",
      port: 5433,
      database: "sales eu",
      extra: { sslmode: "require" },
    });
  });

  it.each([
    ["aws://key:hunter22@/?region_name=eu-west-1", { host: "", extra: { region_name: "eu-west-1" } }],
    ["postgresql://etl:hunter22@/db?host=/var/run/postgresql", { host: "", database: "db" }],
    ["mongodb://etl:hunter22@h1:27017,h2:27017/db", { host: "h1:27017,h2:27017", database: "db" }],
    ["http://https://etl:hunter22@api.example.com:8443", { type: "http", host: "https://api.example.com", port: 8443 }],
    ["http://etl:hunter22@https%3A%2F%2Fexample.com%2Fhunter22", { host: "https://example.com/hunter22" }],
  ])("takes %s, and shows no secret of it", (url, parts) => {
    checkConnection("db", url);
    expect(parseConnection("db", url)).toMatchObject({ ...parts, url, password: "hunter22" });
    expect(showConnection(url)).not.toContain("hunter22");
  });

  it.each([
    "hunter22",
    "postgres://etl:hunter22",
    "http://https://etl:12/hunter22@api.example.com",
    "db:5432",
    "postgres://etl:hunter22#x@db/sales",
    "postgres://etl:12/hunter22@db/sales",
    "postgres://etl:#hunter22@db",
  ])("refuses %s without repeating it", (url) => {
    expect(() => parseConnection("db", url)).toThrow(/^(?!.*hunter22).*is not a URL/);
  });
});
