/**
 * All that the command line and the server may import from the runtime.
 *
 * List each name: scripts/direct-imports.mjs looks up here which module has it, and takes any other for a shape.
 */
export { addBuild, deploy, followsDeploys, isServed, rollBack, wasReplaced } from "./builds/deploys.js";
export { type Build, readBuild, readManifestOnly, receiveBuild } from "./builds/read.js";
export { forecastInChild } from "./forecast/in-child.js";
export { instanceName, mapKey, parseMapKey } from "./graph/map-key.js";
export { createHome } from "./home.js";
export { alternatives, reviveDates } from "./json-schema.js";
export { followLog, readLog, searchLog } from "./logs/read.js";
export { type LogId, runLog } from "./logs/types.js";
export { keepsBuild } from "./machine/run/target.js";
export type { Command, CommandResult, Committed, Listed, Ready } from "./machine/types.js";
export { findProject, type Project } from "./project.js";
export { listApprovals, listDeliveries, listLinks, listSlaMisses } from "./queries/activity.js";
export { listAnswers } from "./queries/answers.js";
export { listAssetWaits } from "./queries/asset-waits.js";
export { getLineage, listAssetEvents, listAssets, listTriggers } from "./queries/assets.js";
export { listAudit } from "./queries/audit.js";
export { getAwaited } from "./queries/awaited.js";
export { getBackfill, listBackfills } from "./queries/backfills.js";
export { getCalendar } from "./queries/calendar.js";
export { currentBuild, currentPlan } from "./queries/current.js";
export { countDags, type DagFilter, getDag, listDags, listTags } from "./queries/dags.js";
export { getGraph, getTask } from "./queries/graph.js";
export { getInstance, listInstances } from "./queries/instances.js";
export { findLog, isLive, listLogs, listRemovedLogs } from "./queries/logs.js";
export {
  countFailingSchedules,
  countTroubledDeliveries,
  countMissedTicks,
  countUnfinishedRuns,
  pingStore,
  readRunVersion,
  runsChangedSince,
  type RunVersion,
} from "./queries/monitoring.js";
export { listNotes, setNote } from "./queries/notes.js";
export { deletePool, getPool, listPools, listPoolUsage, setPool } from "./queries/pools.js";
export { counted, parseMapIndex } from "./queries/reasons.js";
export { getRerun, listReruns } from "./queries/reruns.js";
export { changeRuns, type RunBatch } from "./queries/run-batches.js";
export { findDag } from "./graph/renames.js";
export { findRun, getResult, getRun, getRunWithTasks, listRuns, openRun, toRun, withTasks } from "./queries/runs.js";
export { dagOfBackfill, dagOfRun, type Scope } from "./queries/scope.js";
export { settingsVersion } from "./queries/settings-version.js";
export { isoTime, parsed } from "./queries/sql.js";
export { BY_ATTENTION, getGrid, getTimeline, listRunTasks } from "./queries/summaries.js";
export { getTrends } from "./queries/trends.js";
export { toJson } from "./queries/values.js";
export { listQueues } from "./queries/waits.js";
export { why } from "./queries/why.js";
export { getXCom, listXComs } from "./queries/xcoms.js";
export { applyRetention, deleteRun } from "./retention/retention.js";
export { launch, type Launched } from "./runners/process/launch.js";
export { RemoteWorker } from "./runners/remote/remote-worker.js";
export { listWorkers } from "./store/workers.js";
export { liveOwnerIds, liveOwners } from "./store/owners.js";
export { Scheduler } from "./shell/scheduler.js";
export { type SchedulerOptions, startScheduler } from "./shell/start.js";
export { type ConnectionsFormat, formatConnectionsFile } from "./secrets/connections-file.js";
export { formatVariablesFile } from "./secrets/variables-file.js";
export { openStore, sqliteFile, type Store } from "./store.js";
export { saveAnswers } from "./store/answers.js";
export { insertAudit } from "./store/audit.js";
export { applyStorage } from "./storage/apply.js";
export { backUp, restore } from "./store/backup.js";
export { copyStore } from "./store/copy.js";
export { readFormerDags } from "./store/dag-history.js";
export type { Queries } from "./store/database.js";
export { readDeploys } from "./store/deploys.js";
export { isPostgresUrl, openDatabase } from "./store/open.js";
export { isOutage } from "./store/patience.js";
export type { InstanceRow, OutboxRow, RunRow } from "./store/rows.js";
export { setPaused } from "./store/schedules.js";
export { deleteSession, findSession, insertSession } from "./store/sessions.js";
export { readSetting, saveSetting } from "./store/settings.js";
export { sharedCommits } from "./store/shared-commits.js";
export { deleteToken, findToken, insertToken, readTokens, type TokenRow } from "./store/tokens.js";
export { cancelBackfill, driveBackfill } from "./timetable/backfill-source.js";
export { retryBackfill, startBackfill } from "./timetable/backfills.js";
export type { DriveOptions, RunCounts } from "./timetable/drive.js";
export { cancelRerun, driveRerun } from "./timetable/rerun-source.js";
export { previewRerun, startRerun } from "./timetable/reruns.js";
export { nextTicks, requireTicks } from "./timetable/ticks.js";
export { startTimetable, type Timetable } from "./timetable/timetable.js";
export { repeatOf } from "./timetable/repeat.js";
export { type ManualRequest, triggerRun } from "./timetable/trigger.js";
export { runTrial } from "./trial/trial.js";
export * from "./queries/shapes/index.js";
export { updateAsset } from "./timetable/update-asset.js";
