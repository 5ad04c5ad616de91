import { run } from "resmon";

import { program } from "./program.js";

void run(program);
