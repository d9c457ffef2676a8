// Package problem holds the errors whose text is meant for people. Any other
// error is a fault of the machinery: it is logged, and the work is tried again.
package problem

import (
	"errors"
	"fmt"
	"net/http"

	"steward/internal/message"
)

// Code says what sort of refusal an Error is.
type Code int

// The codes. Only Unavailable may go away by itself.
const (
	Invalid Code = iota + 1
	Unauthorized
	Forbidden
	NotFound
	Conflict
	Stale // the thing has been changed since the caller read it
	TooLarge
	TooOften
	Unavailable
)

// HTTPStatus is how pages and the API answer with the code.
func (c Code) HTTPStatus() int {
	return [...]int{
		Invalid: http.StatusUnprocessableEntity, Unauthorized: http.StatusUnauthorized, Forbidden: http.StatusForbidden,
		NotFound: http.StatusNotFound, Conflict: http.StatusConflict, Stale: http.StatusPreconditionFailed,
		TooLarge: http.StatusRequestEntityTooLarge, TooOften: http.StatusTooManyRequests, Unavailable: http.StatusServiceUnavailable,
	}[c]
}

// Error is a refusal that names its cause.
type Error struct {
	Code    Code
	Field   string // the input at fault, by its name in forms and JSON; may be empty
	Message message.Message

	cause error
}

// Unwrap returns the error that Wrap was given.
func (e *Error) Unwrap() error { return e.cause }

// Says implements message.Speaker.
func (e *Error) Says() message.Message { return e.Message }

func (e *Error) Error() string { return e.Message.String() }

// New returns an Error whose message is an id and its arguments.
func New(code Code, id message.Message, args ...any) error {
	return &Error{Code: code, Message: message.New(id, args...)}
}

// Wrap is New for a refusal that stands for another error, which errors.Is can still find.
func Wrap(cause error, code Code, id message.Message, args ...any) error {
	return &Error{Code: code, Message: message.New(id, args...), cause: cause}
}

// Field returns an Invalid error about one input.
func Field(field string, id message.Message, args ...any) error {
	return &Error{Code: Invalid, Field: field, Message: message.New(id, args...)}
}

// Flag returns an Invalid error about a flag. Only a terminal shows one, so it is written in English.
func Flag(name, format string, args ...any) error {
	return Field(name, message.Text(fmt.Sprintf(format, args...)))
}

// As returns the Error in err's chain, or nil.
func As(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

// Is reports whether err is an Error with the code.
func Is(err error, code Code) bool {
	found := As(err)
	return found != nil && found.Code == code
}

// Lasting reports whether trying again would only repeat err.
func Lasting(err error) bool {
	found := As(err)
	return found != nil && found.Code != Unavailable
}
