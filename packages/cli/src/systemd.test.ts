import { writeFileSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { temporaryFolder } from "../../../test/support/project.js";
import { signalsEveryProcess } from "./systemd.js";

const SYSTEMCTL = `#!/bin/sh
case "$1 $5" in "--system stock.service" | "--user mine.service") echo KillMode=control-group;; *) echo KillMode=mixed;; esac`;

it("asks the manager of its own service how that is stopped", () => {
  const folder = temporaryFolder();
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("PATH", folder);
  expect(signalsEveryProcess("0::/system.slice/stock.service\n")).toBe(false);
  writeFileSync(`${folder}/systemctl`, SYSTEMCTL, { mode: 0o755 });
  const expected = {
    "0::/system.slice/stock.service\n": true,
    "4:cpu:/\n1:name=systemd:/system.slice/stock.service\n": true,
    "0::/user.slice/user-1000.slice/user@1000.service/app.slice/mine.service\n": true,
    "0::/system.slice/taskflow.service\n": false,
    "0::/user.slice/user-1000.slice/session-2.scope\n": false,
    "0::/\n": false,
  };
  for (const [cgroups, does] of Object.entries(expected)) expect(signalsEveryProcess(cgroups), cgroups).toBe(does);
});
