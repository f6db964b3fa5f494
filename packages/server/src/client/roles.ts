export { allows, describeGrants, grantsOf } from "@taskflow/sdk/roles";
