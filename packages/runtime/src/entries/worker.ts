import { serveSupervisor } from "../worker/process/main.js";

serveSupervisor();
