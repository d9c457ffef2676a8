package server

import (
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/trim"
	"steward/internal/message"
)

// A link is an entry in the navigation.
type link struct {
	Path    string
	Text    message.Message
	Current bool
	right   access.Right
}

// A linkGroup is the entries that one sort of person uses.
type linkGroup struct {
	Title message.Message
	Links []link
}

func navigation(demo bool) []linkGroup {
	marketing := []link{{Path: "/lotteries", Text: "lottery.title", right: access.Anyone}}
	if demo {
		marketing = append(marketing, link{Path: "/mail", Text: "mail.tray", right: access.Lotteries})
	}
	return []linkGroup{
		{"", []link{{Path: "/", Text: "home.title", right: access.Anyone}, {Path: "/runs", Text: "runs.history", right: access.Anyone}}},
		{"page.for_marketing", marketing},
		{"page.for_on_call", []link{
			{Path: "/memory", Text: "analyze.title", right: access.Manage},
			{Path: "/purge", Text: "purge.title", right: access.Manage},
			{Path: "/freezes", Text: "freeze.title", right: access.Watch},
		}},
		{"page.for_engineers", []link{
			{Path: "/jobs", Text: "job.title", right: access.Watch},
			{Path: "/indexes", Text: "tagindex.title", right: access.Manage},
			{Path: "/inboxes", Text: "inbox.title", right: access.Manage},
		}},
		{"page.for_admins", []link{
			{Path: "/people", Text: "account.people", right: access.Manage},
			{Path: "/hooks", Text: "notify.title", right: access.Manage},
			{Path: "/audit", Text: "account.audit_log", right: access.Manage},
			{Path: "/status", Text: "common.status", right: access.Manage},
		}},
	}
}

// Navigation returns the sections that the user may open.
func (v view) Navigation() []linkGroup {
	first, _, _ := strings.Cut(strings.TrimPrefix(v.Path, "/"), "/")
	section := "/" + first
	if first == expire.Name || first == trim.Name { // they are tabs beside the purge
		section = "/purge"
	}
	var groups []linkGroup
	for _, group := range navigation(v.Demo) {
		group.Links = slices.DeleteFunc(group.Links, func(l link) bool { return !v.By.Can(l.right) })
		for i, l := range group.Links {
			group.Links[i].Current = l.Path == section
		}
		if len(group.Links) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}
