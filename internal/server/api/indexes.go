package api

import (
	"context"
	"net/http"

	"steward/internal/access"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
)

// Index is a saved tag index.
type Index struct {
	revised
	ID string `json:"id" required:"false" readOnly:"true"`
	tagindex.Definition
}

func (x api) indexView(ctx context.Context, index store.Index, failure error) (Index, error) {
	if failure != nil {
		return Index{}, failure
	}
	definition, err := x.Indexes.DefinitionOf(ctx, index)
	if err != nil {
		return Index{}, err
	}
	revision, err := x.Indexes.RevisionOf(ctx, index)
	return Index{revised{revision}, index.ID, definition}, err
}

func (x api) indexes() {
	callRevised(x, operation{"POST /indexes", "Save a tag index", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *body[Index]) (Index, error) {
			index, err := x.Indexes.Save(ctx, by, "", in.Body.Definition)
			return x.indexView(ctx, index, err)
		})

	callPut(x, operation{"PUT /indexes/{ref}", "Replace a tag index, or make one with this name", access.Manage, 0},
		x.Indexes.Get, func(in *replacing[Index]) string { return in.Body.Name },
		func(ctx context.Context, by access.Actor, ref string, in *replacing[Index]) (Index, error) {
			index, err := x.Indexes.Save(ctx, by, ref, in.Body.Definition)
			return x.indexView(ctx, index, err)
		})

	call(x, operation{"GET /indexes", "List tag indexes", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, _ *none) ([]Index, error) {
			saved, err := x.Indexes.All(ctx)
			list := make([]Index, len(saved))
			for i, index := range saved {
				list[i], err = x.indexView(ctx, index, err)
			}
			return list, err
		})

	callRevised(x, operation{"GET /indexes/{ref}", "Get a tag index", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Index, error) {
			index, err := x.Indexes.Get(ctx, in.Ref)
			return x.indexView(ctx, index, err)
		})

	act(x, operation{"DELETE /indexes/{ref}", "Forget a tag index. Its sets stay.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Changing) error {
			return x.Indexes.Delete(ctx, by, in.Ref)
		})

	call(x, operation{"POST /indexes/{ref}/rebuild", "Rebuild now. For a file source, the body is the file.", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *struct {
			Changing
			File
			DryRun bool `query:"dry_run"`
		},
		) (runner.View, error) {
			return runView(x.Indexes.Rebuild(ctx, by, in.Ref, tagindex.Params{Options: in.options(), DryRun: in.DryRun}, in.Filename, in.content))
		})

	x.items()
}

func (x api) search(ctx context.Context, ref string, q tagindex.Query) (tagindex.Found, error) {
	index, err := x.Indexes.Connect(ctx, ref)
	if err != nil {
		return tagindex.Found{}, err
	}
	return index.Search(ctx, q)
}

func (x api) items() {
	call(x, operation{"GET /indexes/{ref}/search", "Find items by their tags. Repeat a parameter for several.", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *struct {
			Named
			All     []string `query:"all,explode"`
			Any     []string `query:"any,explode"`
			None    []string `query:"none,explode"`
			Facets  []string `query:"facets,explode"`
			CountTo int      `query:"count_to"`
			Limit   int      `query:"limit" default:"50"`
			Cursor  string   `query:"cursor"`
		},
		) (tagindex.Found, error) {
			return x.search(ctx, in.Ref, tagindex.Query{All: in.All, Any: [][]string{in.Any}, None: in.None, Facets: in.Facets, CountTo: in.CountTo, Limit: in.Limit, Cursor: in.Cursor})
		})

	call(x, operation{"POST /indexes/{ref}/search", "Find items by their tags, with several groups of alternatives", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *posting[tagindex.Query]) (tagindex.Found, error) {
			return x.search(ctx, in.Ref, in.Body)
		})

	call(x, operation{"GET /indexes/{ref}/tags", "List the tags by name, with their sizes", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *struct {
			Named
			Prefix string `query:"prefix"`
			After  string `query:"after" doc:"The last tag seen."`
			Limit  int    `query:"limit" default:"10000"`
		},
		) ([]tagindex.TagSize, error) {
			index, err := x.Indexes.Connect(ctx, in.Ref)
			if err != nil {
				return nil, err
			}
			return index.Tags(ctx, in.Prefix, in.After, in.Limit)
		})

	type retagging struct {
		Add    []string `json:"add,omitempty"`
		Remove []string `json:"remove,omitempty"`
	}
	type tagged struct {
		Tags []keyname.Name `json:"tags"`
	}
	call(x, operation{"POST /indexes/{ref}/items/{item}/tags", "Tag or untag an item, in its hash and in the sets", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			Named
			Item string `path:"item"`
			Body retagging
		},
		) (tagged, error) {
			tags, err := x.Indexes.Retag(ctx, by, in.Ref, in.Item, in.Body.Add, in.Body.Remove)
			return tagged{keyname.Convert[keyname.Name](tags)}, err
		})

	call(x, operation{"POST /indexes/{ref}/items/{item}/refresh", "Repair one item from the source", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			Named
			Item string `path:"item"`
		},
		) (tagindex.Refreshed, error) {
			return x.Indexes.RefreshItem(ctx, by, in.Ref, in.Item)
		})
}
