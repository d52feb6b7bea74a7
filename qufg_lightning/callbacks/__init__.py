"""Lightning callbacks. `modules` exports `KeepBest` and `EpochBar`, which read its settings."""
