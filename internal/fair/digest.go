package fair

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
)

// digest hashes a sequence of netstrings: "3:abc,".
type digest struct {
	hash hash.Hash
	out  *bufio.Writer
}

func newDigest(label string) digest {
	h := sha256.New()
	d := digest{h, bufio.NewWriterSize(h, 1<<15)}
	d.text(label)
	return d
}

func (d digest) text(s string) {
	framed := append(strconv.AppendInt(d.out.AvailableBuffer(), int64(len(s)), 10), ':')
	_, _ = d.out.Write(append(append(framed, s...), ',')) // a hash takes everything
}

func (d digest) number(n int64) { d.text(strconv.FormatInt(n, 10)) }

func (d digest) prizes(l List) {
	d.number(int64(len(l.Prizes)))
	for _, prize := range l.Prizes {
		d.text(prize.Name)
		d.number(int64(prize.Quantity))
	}
	d.number(int64(l.Reserves))
}

func (d digest) outcome(r *Record) {
	d.number(r.DrawnAt.UnixMilli())
	for _, p := range r.Places {
		d.number(int64(p.Ticket))
	}
}

func (d digest) sum() string {
	_ = d.out.Flush()
	return hex.EncodeToString(d.hash.Sum(nil))
}
