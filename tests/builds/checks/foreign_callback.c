int foreign_callback(int number) { return number; }
