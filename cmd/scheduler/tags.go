package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"steward/internal/app"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
)

type reindexCommand struct {
	Hashes     string  `xor:"source" placeholder:"KEYS" help:"The items' hashes, with * for the id: 'product:*'."`
	Field      string  `help:"The field that holds their tags."`
	File       string  `placeholder:"F" help:"A shop's CSV or xlsx export."`
	IDColumn   string  `placeholder:"C" help:"Its column of ids."`
	TagsColumn string  `placeholder:"C" help:"Its column of tags."`
	Query      string  `xor:"source" placeholder:"SQL" help:"A SELECT of ids and tags."`
	Database   string  `placeholder:"NAME" help:"The --source to run it on."`
	Prune      string  `xor:"source" placeholder:"KEYS" help:"Only remove ids whose key, such as 'product:*', is gone."`
	Index      string  `xor:"source" placeholder:"NAME" help:"A saved index."`
	Separator  string  `help:"Between tags (default: a comma)."`
	FoldCase   bool    `help:"Put all tags in lower case."`
	Prefix     *string `help:"Begins the sets' keys (default: tag:)."`
	DryRun     bool    `help:"Write nothing, and report what would change."`
	fileOptions
	onTarget
	output
}

func (c reindexCommand) Run(ctx context.Context, a *app.App) error {
	if given := c.Hashes + c.Query + c.Prune; given+c.File+c.Index == "" || given != "" && c.File != "" {
		return problem.Flag("source", "Give one source: --hashes, --file, --query, --prune or --index.")
	}
	p := tagindex.Params{Index: c.Index, Options: c.options(), DryRun: c.DryRun, Target: c.On, Prefix: c.Prefix,
		Hashes: c.Hashes, Field: c.Field, Database: c.Database, Query: c.Query, Items: c.Prune,
		IDColumn: c.IDColumn, TagsColumn: c.TagsColumn, Separator: c.Separator, FoldCase: c.FoldCase}
	if c.File == "" {
		_, err := start(ctx, a, c.output, tagindex.Kind, p)
		return err
	}
	upload, err := c.upload(ctx, a)
	if err != nil {
		return err
	}
	p.Upload = upload.ID
	run, err := start(ctx, a, c.output, tagindex.Kind, p)
	if run.ID == "" || c.DryRun { // otherwise a run that stopped still needs it
		err = errors.Join(err, a.Indexes.DeleteUpload(context.WithoutCancel(ctx), upload))
	}
	return err
}

func (c reindexCommand) upload(ctx context.Context, a *app.App) (store.Upload, error) {
	file, err := openTable(c.File)
	if err != nil {
		return store.Upload{}, err
	}
	defer file.Close()
	return a.Indexes.SaveUpload(ctx, c.Index, filepath.Base(c.File), table.Limit(file))
}

type tagsCommand struct {
	All     []string     `placeholder:"A,B" help:"Items must have all of these."`
	Any     []string     `placeholder:"C,D" help:"And at least one of these."`
	Group   app.Verbatim `placeholder:"F,G" help:"And at least one of these too. Repeatable."`
	Facet   app.Verbatim `placeholder:"PREFIX" help:"Count the matches' tags that begin with this. Repeatable."`
	CountTo int          `placeholder:"N" help:"How far to count (default: 100)."`
	List    bool         `help:"List the tags and their sizes in place of searching; with --facet, those that begin so."`
	None    []string     `placeholder:"E" help:"And none of these."`
	Limit   int          `default:"100" placeholder:"N" help:"The most items to print (default: ${default})."`
	Cursor  string       `help:"Go on from an earlier call."`
	Prefix  string       `default:"tag:" help:"Begins the sets' keys."`
	Index   string       `placeholder:"NAME" help:"A saved index, in place of --prefix and --on."`
	onTarget
	output
}

func (c tagsCommand) index(ctx context.Context, a *app.App) (*tagindex.Index, error) {
	if c.Index != "" {
		return a.Indexes.Connect(ctx, c.Index)
	}
	binding, err := a.Runs.Targets.Bind(c.On)
	if err != nil {
		return nil, err
	}
	client, err := a.Runs.Targets.Client(ctx, binding)
	if err != nil {
		return nil, err
	}
	return a.Indexes.Open(client, c.Prefix, tagindex.Source{}, nil, table.Options{})
}

func (c tagsCommand) Run(ctx context.Context, a *app.App) error {
	index, err := c.index(ctx, a)
	if err != nil {
		return err
	}
	if c.List {
		return c.list(ctx, index)
	}
	found, err := c.search(ctx, index)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(found)
	}
	if len(found.Items) > 0 {
		fmt.Println(strings.Join(keyname.Texts(found.Items), "\n"))
	}
	fmt.Fprintln(os.Stderr, "Matches:", found.Count)
	for _, tag := range slices.Sorted(maps.Keys(found.Facets)) {
		fmt.Fprintf(os.Stderr, "  %s: %s\n", keyname.Name(tag), found.Facets[tag])
	}
	if found.Next != "" {
		fmt.Fprintln(os.Stderr, "For more, raise --limit or add --cursor="+found.Next)
	}
	return nil
}

// search joins as many pages as the limit takes.
func (c tagsCommand) search(ctx context.Context, index *tagindex.Index) (tagindex.Found, error) {
	q := tagindex.Query{All: c.All, Any: [][]string{c.Any}, None: c.None, Facets: c.Facet, CountTo: c.CountTo, Limit: min(c.Limit, tagindex.MaxPage), Cursor: c.Cursor}
	for _, typed := range c.Group {
		q.Any = append(q.Any, tagindex.Typed(typed))
	}
	found, err := index.Search(ctx, q)
	for err == nil && found.Next != "" && len(found.Items) < c.Limit {
		q.Facets, q.Cursor, q.Limit = nil, found.Next, min(c.Limit-len(found.Items), tagindex.MaxPage)
		var page tagindex.Found
		page, err = index.Search(ctx, q)
		found.Items, found.Next = append(found.Items, page.Items...), page.Next
	}
	return found, err
}

func (c tagsCommand) list(ctx context.Context, index *tagindex.Index) error {
	if len(c.Facet) > 1 {
		return problem.Flag("facet", "--list takes one --facet.")
	}
	all := []tagindex.TagSize{}
	for after := ""; ; after = string(all[len(all)-1].Tag) {
		page, err := index.Tags(ctx, strings.Join(c.Facet, ""), after, tagindex.MaxListed)
		if err != nil {
			return err
		}
		if all = append(all, page...); len(page) < tagindex.MaxListed {
			break
		}
	}
	if c.JSON {
		return printJSON(all)
	}
	for _, t := range all {
		fmt.Printf("%s\t%d\n", t.Tag, t.Items)
	}
	return nil
}
