//! What makes an activity run once for each element of a collection, in Camunda's form and in the standard's.

use super::{
    process::Loader,
    reader::{Loaded, Node},
};
use crate::model::MultiInstance;

impl<'a> Loader<'_, 'a> {
    pub fn multi_instance(&self, node: Node<'a>) -> Loaded<Option<MultiInstance>> {
        let reader = self.reader;
        let Some(each) = reader.child(node, "multiInstanceLoopCharacteristics") else { return Ok(None) };
        let sequential = reader.flag(each, "isSequential", false);
        let completion = reader.child_expression(each, "completionCondition");
        if let Some(zeebe) = reader.extension(each, "loopCharacteristics") {
            let collection = reader.required(zeebe, "inputCollection").and_then(|list| reader.expression(&list));
            let output_collection = self.name(zeebe, "outputCollection");
            let output_element = reader.attribute(zeebe, "outputElement");
            if output_collection.is_some() != output_element.is_some() {
                let message = "`outputCollection` and `outputElement` go together";
                return Err(reader.refuse(zeebe, message, "give both, or neither"));
            }
            return Ok(Some(MultiInstance {
                sequential,
                output_element: output_element.map(|element| reader.expression(&element)).transpose()?,
                collection: collection?,
                element: self.name(zeebe, "inputElement"),
                output_collection,
                completion: completion?,
            }));
        }
        let item = |name| reader.child(each, name).map(|item| self.variable(item));
        let data = |name| reader.child(each, name).map(|reference| self.referenced_variable(reference)).transpose();
        let collection = if let Some(variable) = data("loopDataInputRef")? {
            reader.variable_expression(each, &variable)?
        } else if let Some(count) = reader.child_expression(each, "loopCardinality")? {
            // `1..0` would count downwards.
            let count = count.source();
            let list = format!(
                "{{n: ({count}\n), list: if n >= 1 then (for i in 1..n return i) else if n = 0 then [] else null}}.list"
            );
            reader.composed(each, &list)?
        } else {
            let help = "add <zeebe:loopCharacteristics inputCollection=\"=…\"/>, or a `loopCardinality`";
            return Err(reader.refuse(each, "the multi-instance activity has no collection", help));
        };
        let output_collection = data("loopDataOutputRef")?;
        let output_element = match (&output_collection, item("outputDataItem")) {
            (Some(_), Some(variable)) => Some(reader.variable_expression(each, &variable)?),
            (None, None) => None,
            _ => {
                return Err(reader.refuse(
                    each,
                    "`loopDataOutputRef` and `outputDataItem` go together",
                    "give both, or neither",
                ));
            }
        };
        let element = item("inputDataItem");
        Ok(Some(MultiInstance {
            sequential,
            collection,
            element,
            output_collection,
            output_element,
            completion: completion?,
        }))
    }
}
