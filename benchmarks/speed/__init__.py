"""Every timing of docs/performance.md. Each suite is a module whose `ratios()` yields its rows."""
