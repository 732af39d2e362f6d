//! The table of routes, from which both the router and the OpenAPI document are made. What a route
//! takes and gives is read off its handler's signature, so the two cannot drift apart.

use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, State};
use axum::handler::Handler;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use axum::{Json, Router, middleware};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::auth::{self, Admin, Caller, Gate};
use crate::error::{ApiError, Result};
use crate::extract::{Body, Form, Patch, Path, Query};

#[derive(Default)]
pub struct Routes {
    closed: Router<Arc<Gate>>,
    public: Router<Arc<Gate>>,
    table: Vec<Route>,
    section: &'static str,
}

struct Route {
    method: Method,
    path: &'static str,
    summary: &'static str,
    section: &'static str,
    is_public: bool,
    describe: fn(&mut Operation),
}

impl Routes {
    /// Adds the routes of one topic.
    pub fn section(self, section: &'static str, add: fn(Self) -> Self) -> Self {
        add(Self { section, ..self })
    }

    /// `route` is a method and a path, as in `GET /api/models`. It needs a session or a key.
    pub fn add<T: 'static>(
        self,
        route: &'static str,
        summary: &'static str,
        handler: impl Handler<T, Arc<Gate>> + Signature<T>,
    ) -> Self {
        self.insert(route, summary, handler, false)
    }

    pub fn add_public<T: 'static>(
        self,
        route: &'static str,
        summary: &'static str,
        handler: impl Handler<T, Arc<Gate>> + Signature<T>,
    ) -> Self {
        self.insert(route, summary, handler, true)
    }

    fn insert<T: 'static, H: Handler<T, Arc<Gate>> + Signature<T>>(
        mut self,
        route: &'static str,
        summary: &'static str,
        handler: H,
        is_public: bool,
    ) -> Self {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let method: Method = method.parse().expect("a route starts with a method");
        let handler = on(MethodFilter::try_from(method.clone()).expect("the method is a usual one"), handler);
        let router = if is_public { &mut self.public } else { &mut self.closed };
        *router = std::mem::take(router).route(path, handler);
        self.table.push(Route { method, path, summary, section: self.section, is_public, describe: H::describe });
        self
    }

    pub fn into_router(self, gate: &Arc<Gate>) -> Router {
        let closed = self.closed.fallback(async || ApiError::not_found("there is no such route"));
        // Each reader of a body counts its bytes itself.
        let closed =
            closed.layer((middleware::from_fn_with_state(gate.clone(), auth::admit), DefaultBodyLimit::disable()));
        closed
            .merge(self.public.route_layer(middleware::from_fn_with_state(gate.clone(), auth::admit_anyone)))
            .with_state(gate.clone())
    }

    pub fn document(&self) -> Value {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        let (mut operation, mut paths) =
            (Operation { schemas: settings.into_generator(), fields: Value::Null }, json!({}));
        for route in &self.table {
            let (path, method) = (route.path.replace("{*", "{"), route.method.as_str().to_lowercase());
            let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
            let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
            operation.fields = json!({
                "summary": route.summary,
                "tags": [route.section],
                "parameters": names.map(parameter).collect::<Value>(),
                "responses": {"default": {"description": "A refusal, as `{\"detail\": ...}`"}},
            });
            if route.is_public {
                operation.fields["security"] = json!([]);
            }
            (route.describe)(&mut operation);
            paths[path][method] = operation.fields.take();
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Sika", "version": env!("CARGO_PKG_VERSION"), "description": "Every `/api/` route also answers under `/api/langgraph/`."},
            "paths": paths,
            "security": [{"key": []}, {"bearer": []}, {"session": []}],
            "components": {
                "schemas": operation.schemas.take_definitions(true),
                "securitySchemes": {
                    "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
                    "bearer": {"type": "http", "scheme": "bearer"},
                    "session": {"type": "apiKey", "in": "cookie", "name": "access_token"},
                },
            },
        })
    }
}

pub struct Operation {
    schemas: SchemaGenerator,
    fields: Value,
}

impl Operation {
    pub fn takes<T: JsonSchema>(&mut self, media_type: &str) {
        self.fields["requestBody"] = json!({"content": {media_type: {"schema": self.schemas.subschema_for::<T>()}}});
    }

    pub fn gives<T: JsonSchema>(&mut self, media_type: &str) {
        let content = json!({media_type: {"schema": self.schemas.subschema_for::<T>()}});
        self.fields["responses"]["2XX"] = json!({"description": "Done", "content": content});
    }
}

/// An argument or the result of a handler.
pub trait Described {
    fn describe(_: &mut Operation) {}
}

impl Described for Caller {}
impl Described for HeaderMap {}
impl<T> Described for Path<T> {}
impl<T> Described for State<T> {}
impl<T> Described for ConnectInfo<T> {}

impl Described for Admin {
    fn describe(operation: &mut Operation) {
        operation.fields["description"] = "For admins only.".into();
    }
}

impl<T: JsonSchema> Described for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>("application/json");
    }
}

impl<T: JsonSchema> Described for Patch<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>("application/json");
    }
}

impl<T: JsonSchema> Described for Form<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>("application/x-www-form-urlencoded");
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation) {
        let schema = sika_core::schema::of::<T>();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameters = fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        if let Some(known) = operation.fields["parameters"].as_array_mut() {
            known.extend(parameters);
        }
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.gives::<T>("application/json");
    }
}

impl Described for StatusCode {
    fn describe(operation: &mut Operation) {
        operation.fields["responses"]["2XX"] = json!({"description": "Done"});
    }
}

impl Described for Response {
    fn describe(operation: &mut Operation) {
        operation.gives::<Value>("*/*");
    }
}

impl<T: Described> Described for Result<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// A status or headers, and then the body.
impl<Head, T: Described> Described for (Head, T) {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// `T` is the tuple by which axum tells handlers apart: a marker, then the arguments.
pub trait Signature<T> {
    fn describe(operation: &mut Operation);
}

macro_rules! signature {
    ($($argument:ident),*) => {
        impl<F, Done, Marker, $($argument: Described),*> Signature<(Marker, $($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> Done,
            Done: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                Done::Output::describe(operation);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A, B);
signature!(A, B, C);
signature!(A, B, C, D);
