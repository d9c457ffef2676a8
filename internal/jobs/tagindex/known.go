package tagindex

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Redis can list the sets under a prefix only by scanning every key. So a saved index keeps the names of its tags: each scan
// and each tag that Steward writes adds to them. Only on a small keyspace does anyone wait for a scan.
const (
	smallKeyspace = 20_000
	// ScanAgainAfter is how old the names may be before using them starts a scan in the background.
	ScanAgainAfter = 15 * time.Minute
)

type knownTags struct {
	scannedAt time.Time // zero if they never were
	names     []string  // sorted; some may have no set any more
}

// knownOf is another blob once the index has been moved.
func knownOf(x store.Index) store.Blob {
	return store.Blob{Owner: x.ID, Name: "tags " + string(access.NewRevision(x.Address, x.Prefix))}
}

func (s *Service) known(ctx context.Context, x store.Index) (k knownTags, _ error) {
	chunk, err := s.db.Chunk(ctx, knownOf(x), 0)
	if problem.Is(err, problem.NotFound) {
		return k, nil
	}
	if err != nil {
		return k, err
	}
	r := pack.NewReader(chunk.Data)
	if at := r.Int(); at != 0 {
		k.scannedAt = time.UnixMilli(at)
	}
	for r.More() {
		k.names = append(k.names, r.Text())
	}
	return k, r.Err()
}

func (k knownTags) has(tag string) bool {
	_, found := slices.BinarySearch(k.names, tag)
	return found
}

// changeKnown works on them under a lock, so that two processes lose none of each other's.
func (s *Service) changeKnown(ctx context.Context, x store.Index, change func(*knownTags)) error {
	return s.db.Tx(ctx, func(tx store.Tx) error {
		if err := s.db.Lock(tx, "tag_indexes"); err != nil {
			return err
		}
		if exists, err := s.db.Exists(tx, x.ID); !exists {
			return err
		}
		k, err := s.known(tx, x)
		if err != nil {
			return err
		}
		change(&k)
		slices.Sort(k.names)
		var at int64
		if !k.scannedAt.IsZero() {
			at = k.scannedAt.UnixMilli()
		}
		return s.db.PutChunk(tx, knownOf(x), 0, append(pack.Int(nil, at), pack.Strings(slices.Compact(k.names))...))
	})
}

// remember adds tags that are being written.
func (x *Index) remember(ctx context.Context, tags []string) error {
	if x.saved.ID == "" || len(tags) == 0 {
		return nil
	}
	k, err := x.service.known(ctx, x.saved)
	if err != nil || !slices.ContainsFunc(tags, func(tag string) bool { return !k.has(tag) }) {
		return err
	}
	return x.service.changeKnown(ctx, x.saved, func(k *knownTags) { k.names = append(k.names, tags...) })
}

// rememberScan stores the tags that a scan has found, and forgets the others unless they have got a set meanwhile.
func (x *Index) rememberScan(ctx context.Context, tags []string) error {
	if x.saved.ID == "" {
		return nil
	}
	found := knownTags{names: slices.Sorted(slices.Values(tags))}
	old, err := x.service.known(ctx, x.saved)
	if err != nil || slices.Equal(old.names, found.names) && time.Since(old.scannedAt) < time.Second {
		return err
	}
	missed := slices.DeleteFunc(old.names, found.has)
	sizes, err := x.client.SetSizes(ctx, x.keys(missed)...)
	if err != nil {
		return err
	}
	gone := map[string]bool{}
	for i, tag := range missed {
		gone[tag] = sizes[i] == 0
	}
	return x.service.changeKnown(ctx, x.saved, func(k *knownTags) {
		k.scannedAt = time.Now()
		k.names = append(slices.DeleteFunc(k.names, func(tag string) bool { return gone[tag] }), tags...)
	})
}

// scanTags returns the sorted names under the prefix, however long that takes.
func (x *Index) scanTags(ctx context.Context) (tags []string, err error) {
	err = x.client.Steadily(ctx, func(nodes redisops.Nodes) (err error) {
		tags, err = x.scan(ctx, nodes, func(float64) {}, nil)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("scan for the tag sets: %w", err)
	}
	for i, key := range tags {
		tags[i] = key[len(x.prefix):]
	}
	return tags, x.rememberScan(ctx, tags)
}

// tagNames returns the sorted tags. Those of a small keyspace are at most so old.
func (x *Index) tagNames(ctx context.Context, freshness time.Duration) ([]string, error) {
	if x.saved.ID == "" {
		return x.scanTags(ctx)
	}
	k, err := x.service.known(ctx, x.saved)
	if err != nil {
		return nil, err
	}
	if k.scannedAt.IsZero() {
		return x.sharedScan(ctx)
	}
	if time.Since(k.scannedAt) >= freshness && x.client.HasAtMost(ctx, smallKeyspace) {
		return x.scanTags(ctx)
	}
	if time.Since(k.scannedAt) > ScanAgainAfter {
		return k.names, x.askForScan(ctx)
	}
	return k.names, nil
}

// sharedScan has all who come before the first scan wait for the same one, which goes on if they give up.
func (x *Index) sharedScan(ctx context.Context) ([]string, error) {
	tags, err, _ := x.service.firstScans.Do(x.saved.ID+knownOf(x.saved).Name, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		defer cancel()
		return x.scanTags(ctx)
	})
	return tags.([]string), err
}

// askForScan starts one in the background, unless some process has lately.
func (x *Index) askForScan(ctx context.Context) error {
	s := x.service
	if due, err := s.db.Lease(ctx, "tags "+x.saved.ID, store.NewID(), ScanAgainAfter); !due {
		return err
	}
	draft, err := s.draftRefresh(ctx, runner.System(access.Event), RefreshParams{Index: x.saved.ID})
	if err != nil {
		return err
	}
	_, err = s.runs.Create(ctx, draft)
	return err
}

// withPrefix returns the sorted tags that begin with it.
func withPrefix(tags []string, prefix string) []string {
	first, _ := slices.BinarySearch(tags, prefix)
	end := first
	for end < len(tags) && strings.HasPrefix(tags[end], prefix) {
		end++
	}
	return tags[first:end]
}

// MaxListed is the most tags in a page of the list.
const MaxListed = 10_000

// Tags lists the tags that begin with a prefix, by name and from after one, each with the size of its set.
func (x *Index) Tags(ctx context.Context, prefix, after string, limit int) ([]TagSize, error) {
	if limit < 1 || limit > MaxListed {
		return nil, problem.Field("limit", "tagindex.bad_limit", MaxListed)
	}
	x, err := x.quiet(ctx)
	if err != nil {
		return nil, err
	}
	names, err := x.tagNames(ctx, 0)
	if err != nil {
		return nil, redisops.Explain(err)
	}
	names = withPrefix(names, x.source.tag(prefix))
	if after != "" {
		start, _ := slices.BinarySearch(names, after+"\x00")
		names = names[start:]
	}
	list := []TagSize{}
	for some := range slices.Chunk(names, max(limit, 100)) {
		sizes, err := x.client.SetSizes(ctx, x.keys(some)...)
		if err != nil {
			return nil, redisops.Explain(err)
		}
		for i, size := range sizes {
			if size > 0 && len(list) < limit {
				list = append(list, TagSize{keyname.Name(some[i]), size})
			}
		}
		if len(list) == limit {
			break
		}
	}
	return list, nil
}
