"""On the path of the processes under test and of their children, so that faults strike on cue."""

from dataclasses import replace

from mining.catalog import KINDS

KINDS["mine"] = replace(KINDS["mine"], work="tests.faults.hindered:Hindered")
