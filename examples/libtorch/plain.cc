#include "model.h"

int main(int count, char** words) { return run_model(count, words); }
