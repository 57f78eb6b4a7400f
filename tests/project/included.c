enum { FRAME = 2 };
