package tagindex

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/table"
)

// A wholeReader reads all of a source. It may emit an item more than once, with more tags
// each time. Hashes need none: they are read in the same scan that finds the sets.
type wholeReader interface {
	readAll(ctx context.Context, indexed *numbering, emit func(id string, r reading)) error
}

// A liveReader reads some items of a source that the shop writes to while Steward works.
type liveReader interface {
	read(ctx context.Context, ids []string) ([]reading, error)
}

// A reading is what the source says of an item. The zero reading is "no tags".
type reading struct {
	value string // as stored; several values are joined by valueBreak
	keep  bool   // the source has no say in this item's tags
	lost  bool   // its cell holds an error in place of them
}

const valueBreak = "\x00\x1e"

// tags returns the reading's tags, using the room in buffer. If ok is false the item must be left alone.
func (s Source) tags(buffer []string, r reading) (tags []string, ok bool) {
	if s.Type != SQL {
		tags, ok = s.parse(buffer[:0], r.value)
		return tags, ok && !r.keep && !r.lost
	}
	tags = buffer[:0]
	for value := range strings.SplitSeq(r.value, valueBreak) {
		more, readable := s.parse(nil, value)
		tags = append(tags, more...)
		if !readable {
			return tags, false
		}
	}
	return tags, true
}

type hashReader struct {
	client *redisops.Client
	keys   keys
	field  string
}

func (h hashReader) read(ctx context.Context, ids []string) ([]reading, error) {
	values, err := h.client.Fields(ctx, h.keys.all(ids), h.field)
	readings := make([]reading, len(values))
	for i, value := range values {
		readings[i].value = value
	}
	return readings, err
}

// pruneReader says only which items are gone.
type pruneReader struct {
	client *redisops.Client
	keys   keys
}

func (p pruneReader) readAll(ctx context.Context, indexed *numbering, emit func(string, reading)) error {
	const atOnce = 10_000
	for from := 0; from < indexed.count(); from += atOnce {
		ids := make([]string, min(atOnce, indexed.count()-from))
		for i := range ids {
			ids[i] = indexed.name(uint32(from + i))
		}
		readings, err := p.read(ctx, ids)
		if err != nil {
			return err
		}
		for i, r := range readings {
			emit(ids[i], r)
		}
	}
	return nil
}

func (p pruneReader) read(ctx context.Context, ids []string) ([]reading, error) {
	exist, err := p.client.Exist(ctx, p.keys.all(ids))
	readings := make([]reading, len(exist))
	for i, there := range exist {
		readings[i].keep = there
	}
	return readings, err
}

// fileReader reads a shop's export. An item's rows add up, so a variant's blank row erases nothing.
type fileReader struct {
	file    io.Reader
	options table.Options
	source  Source
}

// Shopify's handle is a product's id, and its other ids are a variant's. Of the rest, only the shop knows which its sets hold.
var (
	handleHeadings = table.Headings("handle", "url handle")
	idHeadings     = table.Headings("id", "product id", "item id", "sku", "slug")
)

func isHeading(cell string) bool { return handleHeadings(cell) || idHeadings(cell) }

// idColumn returns the column that is named, or else the only one that could have the ids.
func (f fileReader) idColumn(t *table.Table) (int, error) {
	if f.source.IDColumn != "" {
		return t.Column("id_column", f.source.IDColumn)
	}
	likely := t.Headed(handleHeadings)
	if len(likely) == 0 {
		likely = t.Headed(idHeadings)
	}
	if len(likely) != 1 {
		return 0, problem.Field("id_column", "tagindex.choose_id_column", message.Some(t.Columns(), 30))
	}
	return likely[0], nil
}

func (f fileReader) readAll(ctx context.Context, _ *numbering, emit func(string, reading)) (err error) {
	t, err := table.Open(f.file, f.options, table.Wanted{Column: cmp.Or(f.source.TagsColumn, f.source.IDColumn, "tags"), IsHeading: isHeading})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	idColumn, err := f.idColumn(t)
	if err != nil {
		return err
	}
	tagsColumn, err := t.Column("tags_column", cmp.Or(f.source.TagsColumn, "tags"))
	if err != nil {
		return err
	}
	if t.Doubt != nil {
		return t.Doubt
	}
	for row, err := range t.Rows() {
		id, value := strings.TrimSpace(t.Text(row, idColumn)), t.Text(row, tagsColumn)
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case t.Overflows(row):
			return problem.Field("file", "tagindex.row_overflows", row.Number)
		case table.Damaged(id):
			return problem.Field("file", "tagindex.id_damaged", row.Number, id)
		case id == "" && strings.TrimSpace(value) != "":
			return problem.Field("file", "tagindex.row_without_id", row.Number, t.Columns()[idColumn])
		case id != "" && !t.Repeats(row, idColumn, tagsColumn):
			emit(id, reading{value: value, lost: table.IsError(strings.TrimSpace(value))})
		}
	}
	return nil
}
