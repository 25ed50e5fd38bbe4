"""Measures an unchanged program, for `cliffless try` and `cliffless run --report`."""

VARIABLE = "_CLIFFLESS_TRY"  # "SIDE:FOLDER"
WITHOUT, WITH, POOLED, CHECKED, REPORTED = "without", "with", "pooled", "checked", "reported"
