export { Notifier } from "@taskflow/sdk/notifier";
