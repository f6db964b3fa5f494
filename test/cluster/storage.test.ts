import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { startHttp } from "../support/loopback.js";
import { createProject } from "../support/project.js";

const DAGS = `
import { existsSync } from "node:fs";
import { dag, task, type Flow } from "taskflow-ts";
@dag({ id: "d", onFailure: () => console.log("run failed"), onSuccess: () => console.log("run succeeded") })
export class D {
  @task() big() { console.log("naïve ✓"); return "é".repeat(100_000); }
  @task() size(text: string) { if (!existsSync("fixed")) throw new Error("not yet"); return text.length; }
  flow(this: Flow<D>) { return this.size(this.big()); }
}`;

describeOnBothDatabases("storage", (newStore) => {
  it("takes logs and values once it is back, serves them to a resume, and loses them with their run", async () => {
    const objects = new Map<string, Buffer>();
    let isAway = true;
    const s3 = await startHttp(({ method, url, headers, body }, response) => {
      if (isAway) return response.writeHead(503).end();
      if (method === "PUT") objects.set(url, Buffer.from(body));
      if (method === "PUT") response.setHeader("etag", '"1"');
      if (method === "DELETE") objects.delete(url);
      if (method !== "GET") return response.end();
      const [start, last] = headers.range!.match(/\d+/g)!.map(Number);
      const object = objects.get(url)!;
      response.writeHead(206, { "content-range": `bytes ${start}-${last}/${object.length}` });
      return response.end(object.subarray(start, last! + 1));
    });
    const { json, taskflow, write } = createProject(
      {
        "dags/d.ts": DAGS,
        ".env": "AWS_ACCESS_KEY_ID=dummy\nAWS_SECRET_ACCESS_KEY=dummy",
        "taskflow.config.ts": 'export default { storage: "s3://bucket/my logs/" };',
      },
      {
        ...(await newStore()),
        AWS_ENDPOINT_URL_S3: s3.url,
        AWS_EC2_METADATA_DISABLED: "true",
        AWS_PROFILE: "etl",
        AWS_CONFIG_FILE: "aws-config",
        AWS_SHARED_CREDENTIALS_FILE: "aws-config",
      },
    );
    const first = await taskflow("run", "d", "--json");
    expect(first.stderr).toMatch(/stay local for now: PUT s3:.* 503/);
    const { runId } = JSON.parse(first.stdout);

    isAway = false;
    await json("run", "d");
    const ofRun = () =>
      [...objects.keys()].filter((key) => key.includes(runId)).map((key) => key.split("/", 4).join("/"));
    expect(ofRun().sort()).toEqual(["blobs", "logs", "logs", "logs"].map((kind) => `/bucket/my%20logs/${kind}`));
    write({ fixed: "" });
    expect(await json("resume", runId)).toMatchObject({ state: "success", result: 100_000 });
    expect(s3.requests.filter(({ method, url }) => method === "GET" && url.includes("blobs"))).toHaveLength(1);
    expect((await taskflow("logs", runId)).stdout).toMatch(/naïve ✓[^]*not yet[^]*run failed\n.*run succeeded/);

    write({ ".env": "", "aws-config": "[etl]\naws_access_key_id = of-profile\naws_secret_access_key = dummy\n" });
    await taskflow("runs", "delete", runId);
    expect(s3.requests.at(-1)!.headers.authorization).toContain("Credential=of-profile/");
    expect(ofRun()).toEqual([]);
  });
});
