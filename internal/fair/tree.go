package fair

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"runtime"
	"sync"

	"golang.org/x/mod/sumdb/tlog"
)

// A SaltKey gives each id its salt. Without it, nobody can test a guessed id against the public record.
type SaltKey [32]byte

// MarshalText writes it in hex.
func (k SaltKey) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *SaltKey) UnmarshalText(text []byte) error { return (*Hash)(k).UnmarshalText(text) }

// Hash is a SHA-256, which JSON has in hex.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if hex.DecodedLen(len(text)) != len(h) {
		return hex.ErrLength
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// A Leaf is an entrant as the public sees one.
type Leaf struct {
	Tag    Hash  `json:"tag"` // the salted hash of the id
	Weight int64 `json:"weight"`
}

const saltBytes = 16

// Salt returns an id's salt.
func (k SaltKey) Salt(id string) [saltBytes]byte {
	sum := sumOf(k[:], id)
	return [saltBytes]byte(sum[:saltBytes])
}

// Leaf returns an entrant's leaf.
func (k SaltKey) Leaf(e Entrant) Leaf {
	salt := k.Salt(string(e.ID))
	return Leaf{sumOf(salt[:], string(e.ID)), e.Weight}
}

// sumOf needs no allocation for an id of usual length.
func sumOf(prefix []byte, id string) Hash {
	var room [128]byte
	return sha256.Sum256(append(append(room[:0], prefix...), id...))
}

// hash is RFC 6962's hash of a leaf: a zero byte, then the data.
func (l Leaf) hash() Hash {
	var data [1 + sha256.Size + 8]byte
	copy(data[1:], l.Tag[:])
	binary.BigEndian.PutUint64(data[1+sha256.Size:], uint64(l.Weight))
	return sha256.Sum256(data[:])
}

// A Tree is the levels of an RFC 6962 Merkle tree, from the bottom up.
type Tree [][]Hash

func newTree(level []Hash) Tree {
	tree := Tree{level}
	for len(level) > 1 {
		level = pairUp(make([]Hash, (len(level)+1)/2), level)
		tree = append(tree, level)
	}
	return tree
}

// pairUp writes the level above into parents, which may be the level itself. A last node with no sibling moves up as it is.
func pairUp(parents, level []Hash) []Hash {
	for i := range len(level) / 2 {
		parents[i] = Hash(tlog.NodeHash(tlog.Hash(level[2*i]), tlog.Hash(level[2*i+1])))
	}
	if len(level)%2 == 1 {
		parents[len(level)/2] = level[len(level)-1]
	}
	return parents[:(len(level)+1)/2]
}

// Root is the hash that stands for the whole tree.
func (t Tree) Root() Hash { return t[len(t)-1][0] }

// Path returns the siblings on the way from a node at the bottom to the root.
func (t Tree) Path(node int) (path []Hash) {
	for _, level := range t {
		if sibling := node ^ 1; sibling < len(level) {
			path = append(path, level[sibling])
		}
		node /= 2
	}
	return path
}

// GroupSize is how many entrants make one subtree. It is a power of two, so the tree over the groups has the root of
// the tree over the leaves, and a proof needs only one group and that group's path.
const GroupSize = 128

// groupTree returns the tree over the groups of so many leaves, using every core.
func groupTree(leaves int, leaf func(i int) Leaf) Tree {
	roots := make([]Hash, (leaves+GroupSize-1)/GroupSize)
	var workers sync.WaitGroup
	count := min(runtime.GOMAXPROCS(0), len(roots))
	for worker := range count {
		workers.Go(func() {
			var room [GroupSize]Hash
			for group := worker; group < len(roots); group += count {
				level := room[:min(GroupSize, leaves-group*GroupSize)]
				for i := range level {
					level[i] = leaf(group*GroupSize + i).hash()
				}
				for len(level) > 1 {
					level = pairUp(level, level)
				}
				roots[group] = level[0]
			}
		})
	}
	workers.Wait()
	return newTree(roots)
}

// PathInGroup returns the first part of an entrant's path, which the path of the group completes.
func (k SaltKey) PathInGroup(group []Entrant, at int) []Hash {
	level := make([]Hash, len(group))
	for i, e := range group {
		level[i] = k.Leaf(e).hash()
	}
	return newTree(level).Path(at)
}
