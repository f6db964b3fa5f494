import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

describeOnBothDatabases("triggerDag, waitFor and approval", (newStore) => {
  it("hold no slot while they wait, survive a kill, and link their runs", async () => {
    const project = serviceProject("linked", { env: await newStore() });
    let server = await startServe(project);
    const parent = await server.trigger("parent");
    const approvals = async () => (await server.call("listApprovals", {})).items;
    await expect.poll(approvals).toMatchObject([{ dagId: "release", taskId: "sign_off", prompt: "Publish it?" }]);
    const { runId, logicalDate, kind } = (await server.runsOf("release"))[0]!;
    const follower = (await server.call("triggerRun", { dagId: "follower", logicalDate })).runId;
    await server.reaches(follower, "published", "waiting");
    expect(kind).toBe("triggered");
    expect((await server.call("getPool", { name: "default_pool" })).used).toBe(0);
    for (const waiting of [parent, follower]) {
      const last = async () => (await server.call("why", { runId: waiting })).steps.at(-1);
      await expect.poll(last).toMatchObject({ runId, text: expect.stringContaining("Publish it?") });
    }

    await server.stop("SIGKILL");
    server = await startServe(project);
    const answer = { runId, taskId: "sign_off" };
    await expect(server.call("approveTask", { ...answer, values: { note: 7 } })).rejects.toMatchObject({
      status: 400,
      issues: [{ field: expect.stringContaining("note") }],
    });
    await server.call("approveTask", { ...answer, values: { note: "fine" } });

    expect(await server.ended(parent)).toMatchObject({ state: "success", result: { runId, result: "1.2: fine" } });
    expect((await server.ended(follower)).state).toBe("success");
    expect(await server.runsOf("release")).toHaveLength(1);
    const { items } = await server.call("listLinks", { runId });
    expect(items.map((link) => [link.kind, link.from.runId, link.to.runId])).toEqual([
      ["triggered", parent, runId],
      ["awaited", follower, runId],
    ]);

    const rejected = await server.trigger("release");
    await server.reaches(rejected, "sign_off", "waiting");
    await server.call("approveTask", { runId: rejected, taskId: "sign_off", approved: false });
    expect((await server.ended(rejected)).state).toBe("failed");
    await server.stop();
  });
});
