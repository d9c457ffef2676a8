package tagindex

import (
	"context"
	"io"
	"slices"
	"strings"

	"steward/internal/glob"
	"steward/internal/loop"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/table"
)

// Index is the sets under one prefix on one Redis, and their source.
type Index struct {
	client *redisops.Client
	prefix string
	source Source
	whole  wholeReader
	live   liveReader

	service *Service
	saved   store.Index // it has no ID if the sets are only named by their prefix
}

// quiet returns the index with a client that resets no key's idle time.
func (x *Index) quiet(ctx context.Context) (*Index, error) {
	client, err := x.client.Quiet(ctx)
	if err != nil {
		return nil, err
	}
	twin, err := x.service.Open(client, x.prefix, x.source, nil, table.Options{})
	if err != nil {
		return nil, err
	}
	twin.saved = x.saved
	return twin, nil
}

// Open connects a checked source to its sets. The file is read only if the source is one.
func (s *Service) Open(client *redisops.Client, prefix string, source Source, file io.Reader, options table.Options) (*Index, error) {
	x := &Index{client: client, prefix: prefix, source: source, service: s}
	switch source.Type {
	case Hashes:
		x.live = hashReader{client, source.keys(), source.Field}
	case Prune:
		reader := pruneReader{client, source.keys()}
		x.whole, x.live = reader, reader
	case File:
		x.whole = fileReader{file, options, source}
	case SQL:
		database, err := s.Databases.find(source.Database)
		if err != nil {
			return nil, err
		}
		reader := sqlReader{database, source.Query}
		x.whole, x.live = reader, reader
	}
	return x, nil
}

// scan returns the keys under the prefix, sorted. The scan is the cost,
// so given emit it also reads a source of hashes, each while the server still has it in its cache.
// It never calls scanned and emit at once.
func (x *Index) scan(ctx context.Context, nodes redisops.Nodes, scanned func(fraction float64), emit func(string, reading)) (keys []string, err error) {
	wanted, items := []string{glob.Escape(x.prefix) + "*"}, glob.NewSet()
	if emit != nil && x.source.Type == Hashes {
		wanted = append(wanted, x.source.keys().glob())
		items = glob.NewSet(x.source.keys().glob())
	}
	group, groupCtx := loop.NewRelay(ctx, redisops.Connections-1) // the scan has one too
	for i, node := range nodes {
		var size int64
		if size, err = node.Keys(ctx); err != nil {
			break
		}
		examined := 0
		err = node.Walk(groupCtx, redisops.Scan{Match: glob.NewSet(wanted...).Cover()}, "", func(page redisops.Page, looked int) error {
			examined += looked
			fraction := (float64(i) + min(float64(examined)/float64(size+1), 1)) / float64(len(nodes))
			hashes := slices.DeleteFunc(page.Names, func(key string) bool {
				if strings.HasPrefix(key, x.prefix) {
					keys = append(keys, key)
				}
				return !items.Match(key)
			})
			group.Go(func() error {
				values, err := x.client.Fields(groupCtx, hashes, x.source.Field)
				group.Pass(func() {
					scanned(fraction)
					for i, value := range values {
						emit(x.source.keys().id(hashes[i]), reading{value: value})
					}
				})
				return err
			})
			return nil
		})
		if err != nil {
			break
		}
	}
	if err := group.Wait(); err != nil { // first, since a failure there is what ends the walk
		return nil, err
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}
