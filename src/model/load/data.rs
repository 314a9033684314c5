//! Mappings, data objects and their types.

use super::{
    process::Loader,
    reader::{Loaded, Node},
};
use crate::{
    feel::{Expression, Text, Value},
    model::{
        DataObject, Element, ItemType, Kind, Mapping, Throw, Trigger,
        xml::{self, bpmn_name},
    },
};

/// bpmn.io ends each data input association that is drawn at a property of this name.
const PLACEHOLDER: &str = "__targetRef_placeholder";

/// How many names a mapping's target may have.
const MAX_PATH: usize = 32;

impl<'a> Loader<'_, 'a> {
    pub fn mappings(&self, node: Node<'a>, element: &mut Element) -> Loaded<()> {
        let reader = self.reader;
        let zeebe = |name| {
            let lists = reader.extensions(node, "ioMapping");
            lists.flat_map(move |list| reader.zeebe_children(list, name)).map(|mapping| self.zeebe_mapping(mapping))
        };
        let data_inputs = self.ports(node).filter(|port| bpmn_name(*port) == "dataInput").count();
        reader.children(node, "property").for_each(drop);
        let sends =
            matches!(element.kind, Kind::Throw(Some(Throw::Message { .. })) | Kind::End(Some(Throw::Message { .. })));
        let sends_one = sends && data_inputs == 1 && zeebe("input").next().is_none();
        let receives = matches!(element.trigger(), Some(Trigger::Message(_)));

        let inputs =
            reader.children(node, "dataInputAssociation").filter_map(|link| self.input(link, sends_one).transpose());
        let outputs =
            reader.children(node, "dataOutputAssociation").filter_map(|link| self.output(link, receives).transpose());
        // Collected first, so that every mapping's problem is reported.
        let inputs: Vec<_> = zeebe("input").chain(inputs).collect();
        let outputs: Vec<_> = zeebe("output").chain(outputs).collect();
        element.inputs = inputs.into_iter().collect::<Loaded<_>>()?;
        element.outputs = outputs.into_iter().collect::<Loaded<_>>()?;
        if !element.inputs.is_empty() && matches!(element.kind, Kind::Start { .. } | Kind::Boundary { .. }) {
            return Err(reader.refuse(
                node,
                "a start or boundary event takes no input mappings",
                "use output mappings",
            ));
        }
        Ok(())
    }

    fn zeebe_mapping(&self, mapping: Node<'a>) -> Loaded<Mapping> {
        let source = match self.reader.attribute(mapping, "source") {
            None => Ok(Expression::constant(Value::Null)),
            // Camunda allows plain text only in an input.
            Some(source) if mapping.tag_name().name() == "input" => self.reader.text_or_expression(&source),
            Some(source) => self.reader.expression(&source),
        };
        let written = self.reader.required(mapping, "target")?;
        let target: Vec<Text> = written.text().split('.').map(|name| name.trim().into()).collect();
        if target.len() > MAX_PATH
            || target.iter().any(|name| name.is_empty() || name.starts_with(['=', '$']) || name.contains('['))
        {
            let help = format!("write a name, or up to {MAX_PATH} names joined by dots, such as `order.total`");
            return Err(self.reader.reject(
                &written,
                format!("`{}` is not a variable or a field of one", written.text()),
                help,
            ));
        }
        Ok(Mapping { source: source?, target })
    }

    /// `None` for an association that is only drawn.
    fn input(&self, association: Node<'a>, is_whole_payload: bool) -> Loaded<Option<Mapping>> {
        let Some((source, target)) = self.association(association, false)? else { return Ok(None) };
        let target = if is_whole_payload { Vec::new() } else { vec![self.variable(target)] };
        Ok(Some(Mapping { source, target }))
    }

    fn output(&self, association: Node<'a>, receives: bool) -> Loaded<Option<Mapping>> {
        let Some((source, target)) = self.association(association, receives)? else { return Ok(None) };
        Ok(Some(Mapping { source, target: vec![self.variable(target)] }))
    }

    /// An association's value and target. If it `receives` a message, its data output stands for the payload.
    fn association(&self, association: Node<'a>, receives: bool) -> Loaded<Option<(Expression, Node<'a>)>> {
        let reader = self.reader;
        let transformation = reader.child_expression(association, "transformation")?;
        let ends = |name| reader.children(association, name).map(|end| self.data_at(end)).collect::<Loaded<Vec<_>>>();
        let (sources, targets) = (ends("sourceRef")?, ends("targetRef")?);
        let &[target] = targets.as_slice() else {
            return Err(reader.refuse(association, "it needs exactly one `targetRef`", "name the data that it writes"));
        };
        let is_drawn_only = sources.is_empty() || xml::value(target, "name") == Some(PLACEHOLDER);
        if is_drawn_only && transformation.is_none() {
            return Ok(None);
        }
        if xml::value(target, "name") == Some(PLACEHOLDER) {
            return Err(reader.refuse(association, "its target has no name", "let it end at a named `dataInput`"));
        }
        if sources.iter().chain([&target]).any(|end| bpmn_name(*end) == "dataStoreReference") {
            return Err(reader.refuse(
                association,
                "data stores are not supported",
                "reach the store from a service task",
            ));
        }
        let names: Vec<_> = sources.iter().map(|source| self.variable(*source)).collect();
        let source = match (transformation, names.as_slice()) {
            (Some(expression), [name])
                if receives
                    && name != "payload"
                    && expression.reads().iter().any(|path| path.first() == Some(name)) =>
            {
                let payload = format!("if payload.`{name}` = null then payload else payload.`{name}`");
                let source = format!("{{{name:?}: {payload}, \"=\": ({}\n)}}.`=`", expression.source());
                reader.composed(association, &source)?
            }
            (Some(expression), _) => expression,
            (None, [_]) if receives => reader.composed(association, "payload")?,
            (None, [name]) => reader.variable_expression(association, name)?,
            (None, _) => {
                return Err(reader.refuse(association, "it has several sources", "join them in a `transformation`"));
            }
        };
        Ok(Some((source, target)))
    }

    /// An element's data inputs and outputs.
    pub fn ports(&self, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let holders = self.reader.children(node, "ioSpecification").chain([node]);
        holders.flat_map(|holder| {
            self.reader.children(holder, "dataInput").chain(self.reader.children(holder, "dataOutput"))
        })
    }

    /// The data that an element such as `sourceRef` names.
    fn data_at(&self, reference: Node<'a>) -> Loaded<Node<'a>> {
        let reader = self.reader;
        let id =
            reader.text(reference).ok_or_else(|| reader.refuse(reference, "a reference is empty", "give it an id"))?;
        let is_data = |node: &Node| {
            bpmn_name(*node).starts_with("data")
                || bpmn_name(*node).ends_with("DataItem")
                || bpmn_name(*node) == "property"
        };
        self.graph
            .any(id.text())
            .filter(is_data)
            .ok_or_else(|| reader.dangling(&id, "data object, input or output", [].into_iter()))
    }

    pub fn referenced_variable(&self, reference: Node<'a>) -> Loaded<Text> {
        let data = self.data_at(reference)?;
        if data.parent().is_some_and(|holder| {
            bpmn_name(holder) == "ioSpecification" && holder.parent().map(bpmn_name) != Some("process")
        }) {
            let message = "a multi-instance activity cannot loop over its own data input or output";
            return Err(self.reader.refuse(reference, message, "name the data object itself"));
        }
        Ok(self.variable(data))
    }

    /// The variable that some data stands for: its name, else its reference's name, else its id.
    pub fn variable(&self, data: Node<'a>) -> Text {
        let object = xml::value(data, "dataObjectRef").and_then(|id| self.graph.any(id)).unwrap_or(data);
        let name = xml::value(object, "name").or(xml::value(data, "name")).or(xml::value(object, "id"));
        self.variables
            .borrow_mut()
            .entry(object.range().start)
            .or_insert_with(|| name.unwrap_or_default().into())
            .clone()
    }

    /// What a scope declares. A data object with no name or type, which no mapping uses, is only a picture.
    pub fn data_objects(&self, scope: Node<'a>) -> Vec<DataObject> {
        let reader = self.reader;
        self.ports(scope).for_each(drop);
        for reference in reader.children(scope, "dataObjectReference") {
            let object = reader.attribute(reference, "dataObjectRef").and_then(|id| self.graph.any(id.text()));
            if object.is_some_and(|object| xml::value(object, "itemSubjectRef").is_some()) {
                self.variable(reference);
            }
        }
        let declare = |object: Node<'a>| {
            let item_type = self.item_type(object, "itemSubjectRef").ok().flatten();
            let is_named = xml::value(object, "name").is_some_and(|name| name != PLACEHOLDER);
            let is_used = self.variables.borrow().contains_key(&object.range().start);
            (is_named || is_used || item_type.is_some()).then(|| DataObject { name: self.variable(object), item_type })
        };
        reader.children(scope, "dataObject").chain(reader.children(scope, "property")).filter_map(declare).collect()
    }

    /// The type that `node` names by an attribute such as `itemRef`.
    pub fn item_type(&self, node: Node<'a>, attribute: &'static str) -> Loaded<Option<ItemType>> {
        let reader = self.reader;
        let Some(reference) = reader.attribute(node, attribute) else { return Ok(None) };
        // Some tools name an XML Schema type directly.
        if reader.root(reference.text(), "itemDefinition").is_none()
            && reference.text().contains(':')
            && let Ok(item_type) = ItemType::parse(reference.text(), false)
            && item_type.is_checked()
        {
            return Ok(Some(item_type));
        }
        let definition = reader.resolve(&reference, "itemDefinition")?;
        let is_collection = reader.flag(definition, "isCollection", false);
        let Some(structure) = reader.attribute(definition, "structureRef") else {
            return Ok(Some(ItemType::opaque(xml::unqualified(reference.text()))));
        };
        let help = "write a FEEL type, such as context<id: number, items: list<string>>, or an XML Schema simple type";
        ItemType::parse(structure.text(), is_collection).map(Some).map_err(|why| reader.reject(&structure, why, help))
    }
}
