package server

import (
	"fmt"
	"html/template"
	"net/http"
	"text/template/parse"
	"time"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

const languageCookie = "steward_language"

// preferring returns the language of the first of the tags that is set, or else the one that the reader chose, or else the browser's.
func (r *request) preferring(tags ...string) *message.Language {
	return message.Best(append(tags, r.QueryParam("lang"), r.cookie(languageCookie), r.Request().Header.Get("Accept-Language"))...)
}

// speak gives a lottery's page the language that the visitor picked on it, or else the lottery's own.
func (r *request) speak(l store.Lottery) { r.language = r.preferring(r.form.Get("lang"), l.Language) }

// chooseLanguage keeps the reader's choice in their browser, so that it also holds on the sign-in page.
func chooseLanguage(r *request) error {
	const life = 365 * 24 * time.Hour
	language := message.Named(r.form.Get("language"))
	if language == nil {
		return problem.Field("language", "page.no_language")
	}
	r.keepCookie(languageCookie, language.Tag, life)
	return r.Redirect(http.StatusSeeOther, localPath(r.form.Get("next")))
}

// Languages are those that a page can be shown in.
func (view) Languages() []*message.Language { return message.Languages }

// A translator has the template functions that depend on the language.
type translator struct{ *message.Language }

func (t translator) functions() template.FuncMap {
	return template.FuncMap{
		"translate": t.translate,
		"rich":      t.rich,
		"when":      t.when,
		"title":     func(m message.Message) string { return words.Capital(t.Say(m)) },
		"cut":       func(most int, m message.Message) string { return fmt.Sprintf("%.*s", most, t.Say(m)) },
	}
}

// translate puts a message into words, and leaves any other value as it is.
func (t translator) translate(value any) any {
	if m, ok := value.(message.Message); ok {
		return t.Say(m)
	}
	return value
}

// rich is for a message whose words have HTML in them. Its arguments stay text, unless they are HTML already.
func (t translator) rich(id message.Message, args ...any) template.HTML {
	values := make([]string, len(args))
	for i, arg := range args {
		html, ready := arg.(template.HTML)
		values[i] = string(html)
		if !ready {
			values[i] = template.HTMLEscapeString(t.Say(message.New("common.text", arg)))
		}
	}
	return template.HTML(message.Fill(t.Say(id), values...))
}

// when shows a time in UTC, which app.js turns into the reader's zone.
func (t translator) when(at store.Time) template.HTML {
	return template.HTML(`<time datetime="` + at.Format(time.RFC3339) + `">` + t.Say(message.Time(at.Time)) + `</time>`)
}

// translateOutput ends every {{…}} that prints with "| translate", so that no template can show a message in the wrong language.
func translateOutput(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				call := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier("translate")}}
				node.Pipe.Cmds = append(node.Pipe.Cmds, call)
			}
		case *parse.IfNode:
			translateBranches(node.BranchNode)
		case *parse.RangeNode:
			translateBranches(node.BranchNode)
		case *parse.WithNode:
			translateBranches(node.BranchNode)
		}
	}
}

func translateBranches(node parse.BranchNode) {
	translateOutput(node.List)
	translateOutput(node.ElseList)
}
