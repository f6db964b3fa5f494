import { describe, expect, it } from "vitest";
import { parseConnection } from "./connection.js";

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
    "hunter22",
    "db:5432",
    "postgres://etl:hunter22#x@db/sales",
    "postgres://etl:12/hunter22@db/sales",
    "postgres://etl:#hunter22@db",
  ])("refuses %s without repeating it", (url) => {
    expect(() => parseConnection("db", url)).toThrow(/^(?!.*hunter22).*is not a URL/);
  });
});
