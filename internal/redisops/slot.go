package redisops

import "strings"

const slotCount = 16384

// HashTag returns the part of a key that decides its slot on a cluster.
func HashTag(key string) string {
	if _, after, found := strings.Cut(key, "{"); found {
		if tag, _, closed := strings.Cut(after, "}"); closed && tag != "" {
			return tag
		}
	}
	return key
}

// slotOf is the CRC-16/XMODEM of the hash tag, which go-redis computes but does not export.
func slotOf(key string) int {
	var crc uint16
	for _, b := range []byte(HashTag(key)) {
		x := crc>>8 ^ uint16(b)
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc) % slotCount
}
