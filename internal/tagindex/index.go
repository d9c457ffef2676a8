package tagindex

import (
	"context"
	"io"
	"slices"

	"steward/internal/glob"
	"steward/internal/redisops"
	"steward/internal/table"
)

// Index is the sets under one prefix on one Redis, and their source.
type Index struct {
	client *redisops.Client
	prefix string
	source Source
	reader reader
}

// Open connects a checked source to its sets. The file is read only if the source is one.
func (s *Service) Open(client *redisops.Client, prefix string, source Source, file io.Reader, options table.Options) (*Index, error) {
	x := &Index{client: client, prefix: prefix, source: source}
	switch source.Type {
	case Hashes:
		x.reader = hashReader{client, source.keys(), source.Field}
	case Prune:
		x.reader = pruneReader{client, source.keys()}
	case File:
		x.reader = fileReader{file, options, source}
	case SQL:
		database, err := s.Databases.find(source.Database)
		if err != nil {
			return nil, err
		}
		x.reader = sqlReader{database, source.Query}
	}
	return x, nil
}

// sets finds the keys under the prefix, and their sizes.
func (x *Index) sets(ctx context.Context, nodes redisops.Nodes) (keys []string, sizes []int64, err error) {
	for _, node := range nodes {
		err := node.Walk(ctx, redisops.Scan{Match: glob.Escape(x.prefix) + "*"}, func(page redisops.Page, _ int) error {
			keys = append(keys, page.Names...)
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	sizes, err = x.client.SetSizes(ctx, keys...)
	return keys, sizes, err
}
