// Package beacon reads drand, a public source of random numbers that nobody can know before their time.
package beacon

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/cloudflare/circl/sign/bls" //nolint:staticcheck // deprecated for not being post-quantum, but it is how drand signs
)

// A Chain signs one round in each period, and says when.
type Chain struct {
	Hash      string `json:"hash"`
	PublicKey string `json:"public_key"`
	Genesis   int64  `json:"genesis_time"` // of round 1, in seconds since 1970
	Period    int64  `json:"period"`       // in seconds
}

// Quicknet is the chain that the League of Entropy runs.
var Quicknet = Chain{
	Hash: "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971",
	PublicKey: "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d1064510d1fec758c921cc22b0e17e63aaf4bcb" +
		"5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a",
	Genesis: 1692803367,
	Period:  3,
}

// IsQuicknet goes by the key and the times too, since any chain can claim a hash.
func (c Chain) IsQuicknet() bool { return c == Quicknet }

// Sound reports whether the chain can be used, and does not pose as quicknet.
func (c Chain) Sound() bool {
	const day, distantFuture = 24 * 60 * 60, 1 << 36
	_, err := hex.DecodeString(c.Hash)
	timely := c.Period > 0 && c.Period <= day && c.Genesis > 0 && c.Genesis < distantFuture
	return err == nil && timely && c.key() != nil && (c.Hash != Quicknet.Hash || c.IsQuicknet())
}

// TimeOf returns when a round appears.
func (c Chain) TimeOf(round int64) time.Time { return time.Unix(c.Genesis+(round-1)*c.Period, 0).UTC() }

// RoundAfter returns the first round that appears later than t.
func (c Chain) RoundAfter(t time.Time) int64 {
	if t.Unix() < c.Genesis {
		return 1
	}
	return (t.Unix()-c.Genesis)/c.Period + 2
}

// key returns nil if the public key is not a point of BLS12-381's G2.
func (c Chain) key() *bls.PublicKey[bls.KeyG2SigG1] {
	key := new(bls.PublicKey[bls.KeyG2SigG1])
	raw, err := hex.DecodeString(c.PublicKey)
	if err != nil || key.UnmarshalBinary(raw) != nil || !key.Validate() {
		return nil
	}
	return key
}

// Digest is what a chain signs for a round.
func Digest(round int64) []byte {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(round)))
	return sum[:]
}

// Signed reports whether a signature, in hex, is the chain's for a round. It must be in the compressed
// form: the same point written another way would give other randomness, and so a choice of winners.
func (c Chain) Signed(round int64, signature string) bool {
	const compressedBytes, compressedFlag = 48, 0x80
	raw, err := hex.DecodeString(signature)
	if err != nil || len(raw) != compressedBytes || raw[0]&compressedFlag == 0 {
		return false
	}
	key := c.key()
	return key != nil && bls.Verify(key, Digest(round), raw)
}

// Randomness returns that of a round whose signature has been checked, in hex.
func Randomness(signature string) string {
	raw, _ := hex.DecodeString(signature)
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:])
}
