"""Browsing a run's keys and probing the model behind them."""
