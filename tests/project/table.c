// Nothing but data.
const unsigned char sizes[4] = {
    1, 2, // ROW
    3, 9,
};

const int unread = 7; // UNREAD
