package protocol

// Version is a fingerprint of every message's layout. Working it out would cost each step 0.2 ms,
// so a test does: go test ./launcher -run Version -update
const Version uint64 = 0x5abb3b65ca88a601
