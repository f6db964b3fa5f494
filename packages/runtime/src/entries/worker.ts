import { serveSupervisor } from "../runners/process/child/main.js";

serveSupervisor();
