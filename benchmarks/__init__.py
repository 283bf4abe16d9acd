"""Speed, memory and coverage measurements. Run one with `scripts/bench NAME`."""
