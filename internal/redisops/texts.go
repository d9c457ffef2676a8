package redisops

import (
	"context"
	"encoding/binary"
	"hash/crc64"
	"slices"
)

// Most keys are short strings. DUMP takes several times as long on one as reading it does, so Steward writes their dumps itself.

// longestText is the length of the longest string that is read as text, in bytes.
const longestText = 1024

// TextUse are the commands that DumpTexts, and the removal of what it has read, need beyond those of any backup.
var TextUse = Use{For: "redis.use_texts", Commands: []string{"GETRANGE", "MGET"}}

// DumpTexts returns a dump of each key that is a short string, and the zero Dump for any other.
func (c *Client) DumpTexts(ctx context.Context, keys []string) ([]Dump, error) {
	dumps := make([]Dump, 0, len(keys))
	for some := range slices.Chunk(keys, scriptKeys) {
		reply, err := c.evalEach(ctx, readTextsScript, some, 2, func([]int) []any { return []any{longestText} })
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(reply, 2) {
			var dump Dump
			if text, isText := pair[0].(string); isText {
				dump = dumpOfText(text, pair[1].(int64))
			}
			dumps = append(dumps, dump)
		}
	}
	return dumps, nil
}

// dumpChecksum is for CRC-64/Jones, which ends every dump.
var dumpChecksum = crc64.MakeTable(0x95ac9329ac4bc9b5)

// dumpOfText writes what RESTORE takes: the type, the length in 14 bits, the bytes, the format's version and a checksum.
func dumpOfText(text string, expiry int64) Dump {
	const stringType, twoByteLength, version = 0, 0x4000, 9 // every server since Redis 5 reads that version
	payload := append(make([]byte, 0, len(text)+13), stringType)
	payload = binary.BigEndian.AppendUint16(payload, uint16(twoByteLength|len(text)))
	payload = binary.LittleEndian.AppendUint16(append(payload, text...), version)
	// Go inverts the sum before and after, and Redis does not.
	value := string(binary.LittleEndian.AppendUint64(payload, ^crc64.Update(^uint64(0), dumpChecksum, payload)))
	return Dump{Value: value, Expiry: expiry, isText: true}
}

// text is the inverse of dumpOfText.
func (d Dump) text() string { return d.Value[3 : len(d.Value)-10] }
