package server

import (
	"net/url"

	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/store"
)

type searchPage struct {
	Index    store.Index
	Found    *tagindex.Found
	Families []tagindex.Family
	Pages    pager
	// Groups are the any-of fields as they were typed, and an empty one.
	Groups []string
}

// Address is that of this page for another query.
func (p searchPage) Address(q tagindex.Query) string {
	values := url.Values{}
	add := func(name string, tags []string) {
		if len(tags) > 0 {
			values.Add(name, tagindex.AsTyped(tags))
		}
	}
	add("all", q.All)
	for _, tags := range q.Any {
		add("any", tags)
	}
	add("none", q.None)
	return "/indexes/" + p.Index.ID + "/search?" + values.Encode()
}

func (p indexPages) search(r *request) (err error) {
	var page searchPage
	if page.Index, err = p.Indexes.Get(r.ctx, r.ref()); err != nil {
		return err
	}
	q := tagindex.Query{All: tagindex.Typed(r.form.Get("all")), None: tagindex.Typed(r.form.Get("none")), CountTo: 1000, Limit: 50, Cursor: r.form.Get("cursor")}
	for _, typed := range r.form.Values["any"] {
		if tags := tagindex.Typed(typed); len(tags) > 0 {
			q.Any = append(q.Any, tags)
			page.Groups = append(page.Groups, typed)
		}
	}
	page.Groups = append(page.Groups, "")
	if r.form.Fault != nil {
		return r.show("search", page, nil)
	}
	if err := p.find(r, q, &page); err != nil {
		return r.retry(err, p.search)
	}
	return r.show("search", page, nil)
}

func (p indexPages) find(r *request, q tagindex.Query, page *searchPage) error {
	index, err := p.Indexes.Connect(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if !q.IsEmpty() {
		found, err := index.Search(r.ctx, q)
		if err != nil {
			return err
		}
		page.Found, page.Pages = &found, r.pager("cursor", found.Next)
	}
	q.CountTo = 0
	page.Families, err = index.Filters(r.ctx, q)
	return err
}

type tagsPage struct {
	Index store.Index
	Tags  []tagindex.TagSize
	Pages pager
}

// Typed is a tag as a search's field takes it.
func (tagsPage) Typed(tag keyname.Name) string { return tagindex.AsTyped([]string{string(tag)}) }

func (p indexPages) tags(r *request) (err error) {
	const perPage = 200
	var page tagsPage
	if page.Index, err = p.Indexes.Get(r.ctx, r.ref()); err != nil {
		return err
	}
	index, err := p.Indexes.Connect(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page.Tags, err = index.Tags(r.ctx, r.form.Get("prefix"), r.form.Get("after"), perPage+1)
	var next string
	if len(page.Tags) > perPage {
		page.Tags = page.Tags[:perPage]
		next = string(page.Tags[perPage-1].Tag)
	}
	page.Pages = r.pager("after", next)
	return r.show("tags", page, err)
}
