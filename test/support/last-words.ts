/** A DAG for `tracedProject` whose two tasks print and succeed while their supervisor is frozen. Then it is killed. */
export const LAST_WORDS = `
const pause = (ms: number) => new Promise((done) => setTimeout(done, ms));
let [begun, isFrozen] = [0, false];

@dag({ id: "lastWords", defaults: { isolation: "shared" } })
export class LastWords {
  @task() async short() {
    trace("ran");
    console.log("before");
    for (begun++; begun < 2; ) await pause(5);
    await pause(100);
    process.kill(process.ppid, "SIGSTOP");
    isFrozen = true;
    setTimeout(() => process.kill(process.ppid, "SIGKILL"), 200);
    process.stdout.write(Buffer.from("Привет hunter22\\n"));
  }
  @task() async long() {
    for (begun++; !isFrozen; ) await pause(5);
    console.log("x".repeat(5000));
  }
  flow(this: Flow<LastWords>) { this.short(); this.long(); }
}`;
