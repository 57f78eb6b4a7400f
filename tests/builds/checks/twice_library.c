int settings[LENGTH] = {1};

int setting(int index) { return settings[index]; }
