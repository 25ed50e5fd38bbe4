#pragma once

// Runs a TorchScript file on a batch of short signals, and prints its mean output. Returns an exit
// status.
int run_model(int count, char** words);
