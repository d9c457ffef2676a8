// Package api is Steward's JSON API. Its handlers make the same calls as the pages and the command line.
package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/inbox"
	"steward/internal/jobs"
	"steward/internal/keyname"
	"steward/internal/manifest"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/table"
)

// Prefix begins every path of the API.
const Prefix = "/api/v1"

const schemaPrefix = "#/components/schemas/"

// MaxBody is the size of the largest JSON body or form: room for 100,000 patterns.
const MaxBody = 32 << 20

type api struct {
	Accounts  *account.Service
	Runs      *runner.Client
	Schedule  *schedule.Service
	Inboxes   *inbox.Service
	Manifests *manifest.Service
	*jobs.Features

	huma huma.API
	// hot marks calls that check their own bodies, since checking one against its schema parses it twice.
	hot bool
}

// New returns the API's handler, which also serves its OpenAPI document.
func New(a *app.App) http.Handler {
	config := huma.DefaultConfig("Steward", app.Version())
	config.OpenAPIPath = Prefix + "/openapi"
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	config.Info.Description = "Where a string is a Redis name that is not UTF-8, replies and run parameters write it as {\"base64\": \"…\"}."
	config.Components.Schemas = huma.NewMapRegistry(schemaPrefix, schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}

	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"title":"Not Found","status":404,"detail":"There is no such call. See `+Prefix+`/openapi.json."}`)
	})
	x := api{Accounts: a.Accounts, Runs: a.Runs, Schedule: a.Schedule, Inboxes: a.Inboxes, Manifests: a.Manifests, Features: a.Features, huma: humago.New(mux, config)}
	x.runs()
	x.purges()
	x.jobs()
	x.lotteries()
	x.indexes()
	x.inboxes()
	x.audit()
	x.freezes()
	x.manifests()
	x.documentKinds()
	return mux
}

// unvalidated returns an api whose calls are hot.
func (x api) unvalidated() api {
	x.hot = true
	return x
}

// schemaName keeps the Result of one package apart from another's.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if pkg := path.Base(t.PkgPath()); t.PkgPath() != "" && pkg != "api" && pkg != "v2" {
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	return name
}

type actorKey struct{}

// A caller is who makes a call, and what they ask for.
type caller struct {
	access.Actor
	path, ref string
}

// scoped has the calls that a token with scopes may make, each with the action that allows it.
var scoped = map[string]string{
	"GET /indexes/{ref}/search":             access.Search,
	"POST /indexes/{ref}/search":            access.Search,
	"GET /indexes/{ref}/tags":               access.Search,
	"POST /indexes/{ref}/items/{item}/tags": access.Tag,
	"POST /lotteries/{ref}/entrants":        access.Join,
	"POST /jobs/{ref}/run":                  access.RunJob,
	"GET /runs":                             access.RunJob,
	"GET /runs/{ref}":                       access.RunJob,
}

// admit refuses a call that is beyond a token's role or scopes. Within its scopes, it acts as an admin for that one call.
func (x api) admit(ctx context.Context, by access.Actor, op operation, ref string) (access.Actor, error) {
	action := scoped[op.route]
	if by.TokenID == "" || action == "" {
		return by, by.Need(op.right)
	}
	if strings.HasPrefix(op.route, "GET /runs") { // the runner shows it only its own
		ref = ""
	}
	err := x.Accounts.CheckScope(ctx, by, action, ref)
	by.Role = access.Admin
	return by, err
}

// rights says who may make a call.
func (op operation) rights() string {
	roles := "Roles: " + strings.Join(keyname.Convert[string](op.right), ", ") + "."
	if action := scoped[op.route]; action != "" {
		return roles + " Scope: " + action + "."
	}
	return roles
}

// operation describes a call: "POST /runs", its summary, who may make it, and its status on success.
type operation struct {
	route, summary string
	right          access.Right
	status         int
}

// raw registers a call whose output is a huma output struct.
func raw[I, O any](x api, op operation, handle func(context.Context, access.Actor, *I) (*O, error)) {
	method, route, _ := strings.Cut(op.route, " ")
	authorize := func(ctx huma.Context, next func(huma.Context)) {
		by, err := x.Accounts.Bearer(ctx.Context(), ctx.Header("Authorization"))
		by.Place = ctx.RemoteAddr()
		if err == nil {
			by, err = x.admit(ctx.Context(), by, op, ctx.Param("ref"))
		}
		if err != nil {
			refusal := describe(err)
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(x.huma, ctx, refusal.Status, refusal.Detail)
			return
		}
		next(huma.WithValue(ctx, actorKey{}, caller{by, ctx.URL().Path, ctx.Param("ref")}))
	}
	var file *huma.RequestBody
	if _, takesFile := any(new(I)).(interface{ options() table.Options }); takesFile {
		file = &huma.RequestBody{Description: "A CSV, TSV, text or xlsx file.", Content: map[string]*huma.MediaType{
			"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}}
	}
	huma.Register(x.huma, huma.Operation{
		OperationID: huma.GenerateOperationID(method, route, new(O)), Method: method, Path: Prefix + route, Summary: op.summary,
		Description: op.rights(), Tags: []string{strings.Split(route, "/")[1]},
		RejectUnknownQueryParameters: true, RequestBody: file, DefaultStatus: op.status, SkipValidateBody: x.hot, MaxBodyBytes: MaxBody, BodyReadTimeout: time.Minute, Middlewares: huma.Middlewares{authorize},
	}, func(ctx context.Context, in *I) (*O, error) {
		asked := ctx.Value(actorKey{}).(caller)
		by := asked.Actor
		if conditional, ok := any(in).(interface{ saw() []access.Revision }); ok {
			by.Saw = conditional.saw()
		}
		out, err := handle(ctx, by, in)
		if _, isDownload := any(out).(*huma.StreamResponse); isDownload && err == nil {
			err = x.Accounts.RecordDownload(ctx, by, asked.ref, message.Text(asked.path))
		}
		if err != nil {
			return nil, describe(err)
		}
		return out, nil
	})
}

type body[T any] struct{ Body T }

// posting is the input of a call with a name in its path and a JSON body.
type posting[T any] struct {
	Named
	Body T
}

// call registers a call that answers with JSON.
func call[I, T any](x api, op operation, handle func(context.Context, access.Actor, *I) (T, error)) {
	raw(x, op, func(ctx context.Context, by access.Actor, in *I) (*body[T], error) {
		out, err := handle(ctx, by, in)
		return &body[T]{out}, err
	})
}

// act registers a call that answers 204.
func act[I any](x api, op operation, handle func(context.Context, access.Actor, *I) error) {
	raw(x, op, func(ctx context.Context, by access.Actor, in *I) (*struct{}, error) { return nil, handle(ctx, by, in) })
}

// stream answers with what write writes. A failure halfway breaks the connection, so that a part cannot pass for the whole.
func stream(contentType string, write func(context.Context, io.Writer) error) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		ctx.SetHeader("Content-Type", contentType)
		if err := write(ctx.Context(), ctx.BodyWriter()); err != nil {
			slog.Warn("a download broke off", "error", err)
			panic(http.ErrAbortHandler)
		}
	}}
}

// describe turns an error into an RFC 9457 problem document.
func describe(err error) *huma.ErrorModel {
	p := Problem(err)
	status := http.StatusInternalServerError
	if p.Code != 0 {
		status = p.Code.HTTPStatus()
	}
	model := &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: p.Message.String()}
	if p.Field != "" {
		model.Errors = []*huma.ErrorDetail{{Message: model.Detail, Location: p.Field}}
	}
	return model
}

// Problem returns what a user may be told of an error. A fault is logged instead, and has no code.
func Problem(err error) *problem.Error {
	if p := problem.As(redisops.Explain(err)); p != nil {
		return p
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &problem.Error{Code: problem.TooLarge, Message: "common.too_large"}
	}
	if _, network := errors.AsType[*net.OpError](err); network || errors.Is(err, io.EOF) {
		slog.Warn("a request failed", "error", err)
		return &problem.Error{Code: problem.Unavailable, Message: "common.unreachable"}
	}
	if !errors.Is(err, context.Canceled) {
		slog.Error("a request failed", "error", err)
	}
	return &problem.Error{Message: "common.fault"}
}

// The parts that many inputs share.
type (
	none struct{}
	// Named is in a path.
	Named struct {
		Ref string `path:"ref" doc:"An id or, for all but runs, a name."`
	}
	// Paging is in a query.
	Paging struct {
		After string `query:"after" doc:"The id of the last row seen; for jobs, its name."`
		Limit int    `query:"limit" default:"50" minimum:"1" maximum:"500"`
	}
	// File is a request whose body is a CSV, TSV, text or xlsx file.
	File struct {
		Filename   string `query:"filename" default:"upload"`
		Sheet      string `query:"sheet"`
		Encoding   string `query:"encoding"`
		HeaderRow  int    `query:"header_row"`
		HiddenRows string `query:"hidden_rows" enum:"keep,skip" doc:"Needed if the sheet has rows that are hidden or filtered out."`

		content io.Reader
	}
)

func (p Paging) page() store.Page { return store.Page(p) }

// Resolve implements huma.Resolver, so that the body is streamed and never held whole.
func (f *File) Resolve(ctx huma.Context) []error {
	f.content = table.Limit(ctx.BodyReader())
	return nil
}

func (f *File) options() table.Options {
	return table.Options{Sheet: f.Sheet, Encoding: f.Encoding, Header: f.HeaderRow, HiddenRows: f.HiddenRows}
}

// views converts each row of a list.
func views[R, V any](rows []R, err error, view func(R) V) ([]V, error) {
	list := make([]V, len(rows))
	for i, row := range rows {
		list[i] = view(row)
	}
	return list, err
}
